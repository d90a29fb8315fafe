#include "tidegate/review/test_runner.hpp"

#include <fmt/format.h>

#include "tidegate/gateway/explain.hpp"
#include "tidegate/proxy/simulated_exchange.hpp"

namespace tidegate::review {

namespace {

/// One request's way through a config, which ends where a served one would.
class Passage {
 public:
  Passage(const gateway::Snapshot& snapshot, const routing::SampleRequest& request) {
    gateway::fill_exchange(snapshot, request, *exchange);
    const std::optional<std::size_t> position = snapshot.find_route(*exchange);
    const proxy::Route& found = position ? *snapshot.routes[*position] : *snapshot.unrouted;
    if (position) route = found.options->name;
    const bool has_entered = position && found.enter(*exchange);
    const std::span<const proxy::Layer> layers =
        has_entered ? found.layers : snapshot.layers_for_early_reply(*exchange, found);

    std::vector<filters::Simulation> reached;
    for (bool passes = true; passes && reached.size() < layers.size();) {
      const filters::Filter& filter = *layers[reached.size()].filter;
      passes = filter.simulate(*exchange, reached.emplace_back(filters::Simulation{.is_test = true})) ==
               filters::Verdict::pass;
    }
    if (has_entered && exchange->response.status == 0) run_action(found);
    if (exchange->response.origin == http::Response::Origin::problem) found.shape_refusal(*exchange);
    for (; !reached.empty(); reached.pop_back()) {
      const filters::Filter& filter = *layers[reached.size() - 1].filter;
      filter.simulate_response(*exchange, reached.back());
      if (filter.runs_script()) scripts.insert(0, "; lua " + reached.back().detail);
    }
  }

  /// What became of it, for a message.
  std::string story() const {
    if (exchange->failure) return "it is refused with " + exchange->failure.summary();
    return upstream.empty() ? fmt::format("route {} answers it", route)
                            : fmt::format("route {} sends it to {}", route, upstream);
  }

  const proxy::SimulatedExchange exchange;
  std::string route;
  std::string upstream;
  std::string host;
  std::string target;
  /// What they did, as the end of a story.
  std::string scripts;

 private:
  void run_action(const proxy::Route& found) {
    upstream = gateway::likeliest_upstream(found, *exchange);
    if (upstream.empty()) return;
    exchange->response.status = 200;
    host = gateway::host_sent(found, *exchange);
    target = exchange->request.target;
  }
};

class Checker {
 public:
  Checker(const Passage& passage, const gateway::Snapshot& snapshot, std::vector<std::string>& failures)
      : passage_(passage), snapshot_(snapshot), failures_(failures) {}

  void check(std::string_view what, const std::optional<std::string>& expected, std::string_view got) {
    if (expected && *expected != got) fail(what, shown(*expected), shown(got));
  }

  void check(std::string_view what, const config::Named<routing::ValueCondition>& expected,
             const http::Headers& headers) {
    for (const auto& [name, condition] : expected) {
      const std::optional<std::string_view> got = headers.joined(name);
      if (condition.holds(got)) continue;
      fail(fmt::format("{} {}", what, name),
           condition.exact             ? quoted(*condition.exact)
           : condition.regex           ? "a match of " + condition.regex->text()
           : condition.present == true ? "any"
                                       : "none",
           got ? quoted(*got) : "none");
    }
  }

 private:
  /// A report ends up in a CI system's log.
  std::string shown(std::string_view value) const {
    return value.empty() ? "none" : snapshot_.without_secrets(value);
  }

  std::string quoted(std::string_view value) const {
    return fmt::format("\"{}\"", snapshot_.without_secrets(value));
  }

  void fail(std::string_view what, std::string_view expected, std::string_view got) {
    failures_.push_back(fmt::format("{}: expected {}, got {} ({})", what, expected, got,
                                    snapshot_.without_secrets(passage_.story() + passage_.scripts)));
  }

  const Passage& passage_;
  const gateway::Snapshot& snapshot_;
  std::vector<std::string>& failures_;
};

}  // namespace

Fate fate_of(const gateway::Snapshot& snapshot, const routing::SampleRequest& request) {
  const Passage passage(snapshot, request);
  return {passage.route, passage.upstream, passage.target, passage.host, passage.exchange->logged_status()};
}

TestResult run_test(const gateway::Snapshot& snapshot, const gateway::ConfigTest& test) {
  const std::string& url = test.request.url;
  TestResult result{test.name.empty() ? test.request.method + " " + url.substr(0, url.find('?')) : test.name,
                    snapshot.options.file_of(test.at), test.at};
  const Passage passage(snapshot, test.request);
  const http::Exchange& exchange = *passage.exchange;
  const bool is_sent = !passage.upstream.empty();
  const http::Failure& failure = exchange.failure;
  const int status = exchange.logged_status();

  const gateway::Expectation& expect = test.expect;
  Checker checker(passage, snapshot, result.failures);
  checker.check("route", expect.route, passage.route);
  checker.check("status", expect.status ? std::optional(std::to_string(*expect.status)) : std::nullopt,
                std::to_string(status));
  checker.check("reason", expect.reason, http::info(failure.reason).name);
  checker.check("consumer", expect.consumer, exchange.info.caller.consumer);
  checker.check("plan", expect.plan, exchange.info.caller.plan);
  checker.check("upstream", expect.upstream, passage.upstream);
  checker.check("host", expect.host, passage.host);
  checker.check("target", expect.target, passage.target);
  checker.check("header", expect.headers, is_sent ? exchange.request.headers : exchange.response.headers);
  checker.check("response header", expect.response_headers, exchange.response.headers);
  return result;
}

}  // namespace tidegate::review
