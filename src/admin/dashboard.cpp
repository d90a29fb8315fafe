#include "dashboard.hpp"

#include <map>

namespace tidegate::embedded {
const std::map<std::string_view, std::string_view>& dashboard_files();
}  // namespace tidegate::embedded

namespace tidegate::admin {

bool serve_dashboard(std::string_view path, http::Exchange& exchange) {
  constexpr std::string_view folder = "/dashboard/";
  const std::string_view name = path == "/"                ? "index.html"
                                : path.starts_with(folder) ? path.substr(folder.size())
                                                           : "";
  const auto file = embedded::dashboard_files().find(name);
  if (file == embedded::dashboard_files().end()) return false;
  exchange.reply_borrowed(200, file->second,
                          name.ends_with(".js")    ? "text/javascript; charset=utf-8"
                          : name.ends_with(".css") ? "text/css; charset=utf-8"
                                                   : "text/html; charset=utf-8");
  exchange.response.headers.add("Content-Security-Policy",
                                "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'");
  return true;
}

}  // namespace tidegate::admin
