#include <fmt/format.h>

#include "commands.hpp"

namespace tidegate::cli {

using config::Finding;

namespace {

/// Text that cannot end its workflow command, or start another.
std::string github_escaped(std::string_view text, std::string_view also = {}) {
  std::string out;
  for (const char c : printable(text))
    out += c == '%' || contains(also, {&c, 1}) ? fmt::format("%{:02X}", int{c}) : std::string(1, c);
  return out;
}

gateway::Loaded load_and_list_assumed(const std::string& config, const Flags& flags,
                                      gateway::Findings wanted) {
  gateway::Loaded loaded =
      gateway::load(config, nullptr,
                    flags.no_secrets ? config::Secrets::may_be_missing : config::Secrets::required, wanted);
  for (const std::string& what : loaded.missing)
    fmt::print(stderr, "{}\n",
               printable(fmt::format("{}: {} is missing, and is assumed valid", config, what)));
  return loaded;
}

}  // namespace

void print_finding(const Finding& finding, const Flags& flags, std::FILE* to) {
  if (!flags.for_github) return fmt::print(to, "{}\n", printable(finding.text()));
  const char* command = finding.level == Finding::Level::error     ? "error"
                        : finding.level == Finding::Level::warning ? "warning"
                                                                   : "notice";
  fmt::print("::{} file={}{}::{}\n", command,
             github_escaped(std::filesystem::path(finding.file).lexically_normal().string(), ":,"),
             finding.line == 0 ? "" : fmt::format(",line={},col={}", finding.line, finding.column),
             github_escaped(finding.message));
}

std::shared_ptr<const gateway::Snapshot> load_or_print_errors(const std::string& config, const Flags& flags) {
  const gateway::Loaded loaded = load_and_list_assumed(config, flags, gateway::Findings::errors);
  for (const Finding& finding : loaded.findings) {
    if (finding.level == Finding::Level::error) print_finding(finding, flags);
  }
  return loaded.snapshot;
}

int check(const std::string& config, const Flags& flags) {
  const gateway::Loaded loaded = load_and_list_assumed(config, flags, gateway::Findings::all);
  for (const Finding& finding : loaded.findings) print_finding(finding, flags);
  if (!loaded.snapshot || ((flags.strict || flags.pedantic) && !loaded.warnings.empty()) ||
      (flags.pedantic && !loaded.notes.empty()))
    return exit_failed;
  fmt::print("{} is valid\n", config);
  return exit_ok;
}

}  // namespace tidegate::cli
