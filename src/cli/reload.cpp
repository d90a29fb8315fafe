#include <filesystem>

#include <boost/json.hpp>
#include <fmt/format.h>

#include "admin_client.hpp"
#include "commands.hpp"

namespace tidegate::cli {

namespace {

namespace json = boost::json;

/// Returns how many lines it printed.
std::size_t print_list(std::FILE* to, const json::object& report, std::string_view key,
                       std::string_view label = {}) {
  const json::value* list = report.if_contains(key);
  if (list == nullptr || !list->is_array()) return 0;
  for (const json::value& item : list->get_array()) {
    if (item.is_string()) fmt::print(to, "{}{}\n", label, printable(item.get_string()));
  }
  return list->get_array().size();
}

void print_changes(const json::object& report) {
  fmt::print("reloaded as generation {}\n", json::serialize(report.at("generation")));
  std::size_t changes = 0;
  for (const std::string_view change : {"added", "changed", "removed", "reset"})
    changes += print_list(stdout, report, change, fmt::format("  {} ", change));
  if (changes == 0) fmt::print("  nothing differs from the config that was in force\n");
  print_list(stdout, report, "needs_restart", "  an upgrade or a restart is needed for ");
}

/// A copy of a config names the same admin listener as the one that is served.
void warn_of_another_file(const json::object& report, const std::string& config) {
  const json::value* file = report.if_contains("file");
  std::error_code error;
  if (file != nullptr && file->is_string() &&
      !std::filesystem::equivalent(config, file->get_string().c_str(), error))
    fmt::print(stderr, "warning: the gateway read {}, and not {}\n", printable(file->get_string()), config);
}

}  // namespace

int reload(const AdminAccess& access, bool as_json) {
  const http_client::Response reply = ask_gateway(access, "POST", "/reload");
  json::error_code error;
  const json::value parsed = json::parse(reply.body, error);
  const json::object* report = parsed.if_object();
  const bool reloaded = reply.status == 200;
  if (report == nullptr || !report->contains("generation")) throw_refusal(reply.status, reply.body);

  for (const std::string_view findings : {"errors", "warnings", "notes"})
    print_list(stderr, *report, findings);
  if (access.url.empty()) warn_of_another_file(*report, access.config);
  if (as_json) {
    fmt::print("{}", reply.body);
  } else if (reloaded) {
    print_changes(*report);
  }
  return reloaded ? exit_ok : exit_failed;
}

}  // namespace tidegate::cli
