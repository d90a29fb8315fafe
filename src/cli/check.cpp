#include <fmt/format.h>

#include "commands.hpp"

namespace tidegate::cli {

namespace {

void complain(const std::vector<std::string>& problems) {
  for (const std::string& problem : problems) fmt::print(stderr, "{}\n", printable(problem));
}

}  // namespace

std::shared_ptr<const gateway::Snapshot> load_or_print_errors(const std::string& config) {
  const gateway::Loaded loaded = gateway::load(config);
  complain(loaded.errors);
  return loaded.snapshot;
}

int check(const std::string& config, bool strict, bool pedantic) {
  const gateway::Loaded loaded = gateway::load(config);
  complain(loaded.errors);
  complain(loaded.warnings);
  complain(loaded.notes);
  if (!loaded.snapshot || ((strict || pedantic) && !loaded.warnings.empty()) ||
      (pedantic && !loaded.notes.empty()))
    return exit_failed;
  fmt::print("{} is valid\n", config);
  return exit_ok;
}

}  // namespace tidegate::cli
