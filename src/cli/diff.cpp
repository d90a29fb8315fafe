#include "tidegate/review/diff.hpp"

#include <fmt/format.h>

#include "commands.hpp"

namespace tidegate::cli {

int diff(const std::string& old_config, const std::string& new_config, const Flags& flags) {
  const auto before = load_or_print_errors(old_config, flags);
  const auto after = load_or_print_errors(new_config, flags);
  if (!before || !after) return exit_failed;
  const review::Diff found(*before, *after);
  fmt::print("{}", flags.as_json ? json_object([&](JsonWriter& json) { found.write_members(json); }) + "\n"
                                 : found.text());
  const FailOn& fail_on = flags.fail_on;
  const bool fails = (fail_on.any && !found.empty()) || (fail_on.moved && found.traffic.may_move()) ||
                     (fail_on.auth && found.traffic.may_weaken_auth());
  return fails ? exit_found_change : exit_ok;
}

}  // namespace tidegate::cli
