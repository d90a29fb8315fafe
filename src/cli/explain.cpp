#include <fmt/format.h>

#include "commands.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::cli {

namespace {

void print(const gateway::Explanation& explanation) {
  const auto row = [](std::string_view label, std::string_view text) {
    if (!text.empty()) fmt::print("{:<10}{}\n", label, printable(text));
  };
  row("route", explanation.route.empty() ? "none" : explanation.route);
  for (const auto& other : explanation.other_routes)
    row("  not", fmt::format("{}: {}", other.route, other.why));
  for (const auto& step : explanation.filters) {
    const std::string name = step.limit.empty()
                                 ? std::string(step.type)
                                 : fmt::format("{} {}, key {}", step.type, step.limit, step.key);
    row("filter", step.detail.empty() ? name : fmt::format("{}: {}", name, step.detail));
  }
  if (explanation.action != "split") row("upstream", explanation.upstream);
  row(explanation.action == "split" ? "split" : "answer", explanation.outcome);
  row("host", explanation.host);
  row("target", explanation.target);
  row("refused", explanation.refusal);
}

}  // namespace

int explain(const std::string& config, const gateway::ExplainRequest& question, bool as_json) {
  const auto snapshot = load_or_print_errors(config);
  if (!snapshot) return exit_failed;
  gateway::Explanation explanation;
  try {
    net::Worker("explain").call([&] { explanation = gateway::explain(*snapshot, question); });
  } catch (const config::Invalid& invalid) {
    fmt::print(stderr, "{}\n", printable(invalid.what()));
    return exit_bad_usage;
  }
  as_json ? fmt::print("{}\n", explanation.json()) : print(explanation);
  return exit_ok;
}

}  // namespace tidegate::cli
