#include "cors.hpp"

#include <algorithm>

#include "model.hpp"
#include "tidegate/http/headers.hpp"
#include "tidegate/http/target.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

bool is_origin(std::string_view text) {
  if (text == "null" || has_variables(text)) return true;
  const std::size_t scheme_end = text.find("://");
  if (scheme_end == std::string_view::npos ||
      !std::ranges::all_of(text.substr(0, scheme_end), [](char c) { return is_alnum(c) || c == '-'; }))
    return false;
  std::string_view host = http::without_final_slash(text.substr(scheme_end + 3));
  if (host.starts_with("*.")) {
    host.remove_prefix(2);
  } else if (host.ends_with(":*")) {
    host.remove_suffix(2);
  }
  return !host.empty() && host.find_first_of("*()+$") == std::string_view::npos && http::is_authority(host);
}

/// Both sources join the entries by commas, so one entry may hold several. Empty for "any".
Yaml names_in(const std::vector<std::string>& listed, bool empty_means_any) {
  std::vector<std::string> names;
  for (const std::string& entry : listed) {
    for (const std::string& name : split_at_commas(entry)) names.push_back(name);
  }
  return only_if(!empty_means_any || std::ranges::count(names, "*") == 0, names);
}

}  // namespace

void CorsRule::add_to(FilterList& filters, Notes& notes) const {
  const bool allows_any = std::ranges::count(origins, "*") > 0;
  Yaml allowed;
  for (const std::string& origin : allows_any ? std::vector<std::string>() : origins) {
    if (is_origin(origin)) {
      allowed.add(origin);
    } else {
      notes.leave_out(
          at, fmt::format(
                  "the CORS origin {}, which is not one such as https://example.com or https://*.example.com",
                  origin));
    }
  }
  if (allows_any && credentials)
    notes.leave_out(at,
                    "CORS credentials for every origin, which let any site act as your users; list the "
                    "origins, and set credentials: true");
  if (!allows_any && !allowed) return;
  filters.add("cors",
              Yaml::map({{"origins", allowed},
                         {"methods", names_in(methods, true)},
                         {"headers", names_in(headers, true)},
                         {"expose", names_in(exposed, false)},
                         {"credentials", only_if(credentials && !allows_any, true)},
                         {"strict", only_if(is_strict && (!allows_any || names_in(methods, true)), true)},
                         {"max_age", max_age_seconds > 0
                                         ? Yaml(duration_of(1e3 * static_cast<double>(max_age_seconds)))
                                         : only_if(max_age_seconds == 0, "0s")}}));
}

}  // namespace tidegate::importers
