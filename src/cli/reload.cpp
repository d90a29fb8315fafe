#include <boost/json.hpp>
#include <fmt/format.h>

#include "admin_client.hpp"
#include "commands.hpp"

namespace tidegate::cli {

namespace {

namespace json = boost::json;

void print_list(std::FILE* to, const json::object& report, std::string_view key,
                std::string_view label = {}) {
  const json::value* list = report.if_contains(key);
  if (list == nullptr || !list->is_array()) return;
  for (const json::value& item : list->get_array()) {
    if (item.is_string()) fmt::print(to, "{}{}\n", label, printable(item.get_string()));
  }
}

}  // namespace

int reload(const std::string& config, const std::string& admin_url, bool as_json) {
  http1::UrlFetch::Result reply;
  try {
    reply = ask_gateway(config, admin_url, "POST", "/reload");
  } catch (const config::Invalid& invalid) {
    fmt::print(stderr, "{}\n", printable(invalid.what()));
    return bad_usage;
  }
  json::error_code error;
  const json::value parsed = json::parse(reply.body, error);
  const json::object* report = parsed.if_object();
  const bool reloaded = reply.status == 200 && report != nullptr && report->contains("generation");
  if (!reloaded && (report == nullptr || !report->contains("errors")))
    throw std::runtime_error(
        fmt::format("the reply, with status {}, is not an admin listener's", reply.status));

  for (const std::string_view findings : {"errors", "warnings", "notes"})
    print_list(stderr, *report, findings);
  if (as_json) {
    fmt::print("{}", reply.body);
  } else if (reloaded) {
    fmt::print("reloaded as generation {}\n", json::serialize(report->at("generation")));
    for (const std::string_view change : {"added", "changed", "removed", "reset"})
      print_list(stdout, *report, change, fmt::format("  {} ", change));
    print_list(stdout, *report, "needs_restart", "  a restart is needed for ");
  }
  return reloaded ? fine : failed;
}

}  // namespace tidegate::cli
