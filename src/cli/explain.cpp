#include <fmt/format.h>

#include "commands.hpp"
#include "tidegate/kubernetes/controller.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::cli {

namespace {

std::shared_ptr<const gateway::Snapshot> with_cluster(
    const std::shared_ptr<const gateway::Snapshot>& of_files, const Flags& flags) {
  try {
    if (flags.no_secrets) throw std::runtime_error("--no-secrets keeps it from being read");
    return kubernetes::join_once(of_files);
  } catch (const std::runtime_error& error) {
    fmt::print(stderr, "warning: the cluster's routes are left out: {}\n", printable(error.what()));
    return of_files;
  }
}

/// A config of one file needs no word of where things are.
void print(const gateway::Explanation& explanation, bool names_files) {
  const auto row = [](std::string_view label, std::string_view text) {
    if (!text.empty()) fmt::print("{:<10}{}\n", label, printable(text));
  };
  row("route", explanation.route.empty() ? "none" : explanation.route);
  const auto from = [&](const std::string& file) { return names_files ? " (" + file + ")" : ""; };
  if (names_files && !explanation.route.empty())
    row("  in", gateway::place_in(explanation.file, explanation.line));
  if (explanation.description != explanation.file) row("  about", explanation.description);
  for (const auto& other : explanation.other_routes)
    row("  not", fmt::format("{}: {}{}", other.route, other.why, from(other.file)));
  for (const auto& step : explanation.filters) {
    const std::string name = step.limit.empty()
                                 ? std::string(step.type)
                                 : fmt::format("{} {}, key {}", step.type, step.limit, step.key);
    row("filter", (step.detail.empty() ? name : fmt::format("{}: {}", name, step.detail)) +
                      from(gateway::place_in(step.file, step.line)));
  }
  if (!explanation.upstream.empty() && (explanation.action != "split" || !explanation.chosen_by.empty())) {
    row("upstream", explanation.upstream +
                        (explanation.chosen_by.empty() ? "" : ", by " + explanation.chosen_by) +
                        from(explanation.upstream_file));
    row("  from", explanation.discovery);
  }
  row(explanation.action == "split" ? "split" : "answer", explanation.outcome);
  row("host", explanation.host);
  row("target", explanation.target);
  row("tracing", explanation.tracing);
  row("refused", explanation.refusal);
}

}  // namespace

int explain(const std::string& config, const routing::SampleRequest& question, const Flags& flags) {
  auto snapshot = load_or_print_errors(config, flags);
  if (!snapshot) return exit_failed;
  if (snapshot->options.kubernetes) snapshot = with_cluster(snapshot, flags);
  gateway::Explanation explanation;
  try {
    net::Worker("explain").call([&] { explanation = gateway::explain(*snapshot, question); });
  } catch (const config::Invalid& invalid) {
    fmt::print(stderr, "{}\n", printable(invalid.what()));
    return exit_bad_usage;
  }
  flags.as_json ? fmt::print("{}\n", explanation.json())
                : print(explanation, snapshot->options.files.size() > 1);
  return exit_ok;
}

}  // namespace tidegate::cli
