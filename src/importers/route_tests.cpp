#include "route_tests.hpp"

#include <algorithm>
#include <array>

#include "tidegate/net/worker.hpp"
#include "tidegate/review/test_runner.hpp"
#include "tidegate/routing/request_search.hpp"
#include "validation.hpp"
#include "variables.hpp"

namespace tidegate::importers {

using routing::Found;
using routing::RequestSearch;
using routing::SampleRequest;

namespace {

constexpr std::size_t max_steps = 50'000'000;
constexpr std::array<RequestSearch::Listener, 1> any_listener{};

/// A request that fits the match, whatever other routes there are.
SampleRequest plainest_request(routing::Match match) {
  for (auto& [name, condition] : match.headers) {
    // The search does not choose a Host by a regex.
    if (!iequals(name, "host") || !condition.regex || !match.hosts.empty()) continue;
    std::optional<std::string> host;
    if (routing::Solver().find_value({{&condition}}, routing::Solver::ValueOf::header, host) == Found::yes)
      condition = {host};
  }
  const routing::Router alone(std::vector{routing::Router::Entry{{}, &match}});
  const RequestSearch::Result result = RequestSearch(alone, alone, any_listener, {}, max_steps).find(0, 0);
  if (result.found == Found::yes) return result.sample;
  const std::string stem =
      match.regex ? match.regex->path_stem() : std::string(match.path_patterns().front().text);
  return {"http://example.com" + (stem.starts_with('/') ? stem : "/")};
}

class TestMaker {
 public:
  TestMaker(Model& model, const gateway::Snapshot& snapshot)
      : model_(model),
        snapshot_(snapshot),
        search_(*snapshot.router, *snapshot.router, any_listener, {}, max_steps) {
    for (const std::string& name : variables_of(snapshot))
      variables_.emplace(config::MissingSecrets().stand_in_for(name), Variable{name}.marked());
  }

  void add_test(std::size_t index) {
    Route& route = model_.routes[index];
    const routing::Match& match = *snapshot_.router->entries()[index].match;
    const RequestSearch::Result result = search_.find(index, index);
    SampleRequest request = result.found == Found::yes ? result.sample : plainest_request(match);
    if (result.found == Found::no && !result.winner.empty())
      route.notes.note(route.at, fmt::format("no request reaches the route {}, since {} comes before it",
                                             route.name, result.winner));

    // A longer path shows what a rewrite keeps.
    SampleRequest longer = request;
    const std::size_t path_end = std::min(longer.url.find('?'), longer.url.size());
    longer.url.insert(path_end, fmt::format("{}{}example", longer.url[path_end - 1] == '/' ? "" : "/",
                                            route.action.get("services") ? "service/" : ""));
    review::Fate fate = match.path_patterns().front().is_leading() ? fate_of(longer) : review::Fate();
    if (fate.route == route.name) {
      request = longer;
    } else {
      fate = fate_of(request);
    }
    if (fate.status == 0) fate = fate_of(request = {"http://example.com/"});
    // A variable with a default may be set to something else, and one in a query is escaped.
    const auto has_variables_in = [](const Yaml& yaml) { return contains(yaml.flow(), "${"); };
    if (has_variables_in(route.rewrite.get("host")) && with_variables(fate.host) == fate.host)
      fate.host.clear();
    if (has_variables(with_variables(fate.target)) ||
        std::ranges::any_of(route.filters, [&](const Filter& filter) {
          return filter.type == "request_query" && has_variables_in(filter.options);
        }))
      fate.target.clear();
    add(route.name, request, fate);
  }

  void add(const std::string& name, const SampleRequest& request, const review::Fate& fate) {
    Yaml headers;
    for (const auto& [header, value] : request.headers)
      headers.set(header, Yaml::any_text(with_variables(value)));
    const Yaml url = with_variables(request.url);
    const Yaml whole =
        Yaml::map({{"url", url},
                   {"method", only_if(request.method != "GET", request.method)},
                   {"headers", headers},
                   {"client", only_if(request.client != SampleRequest().client, request.client)}});

    model_.tests.add(Yaml::map(
        {{"name", name},
         {"request", whole.entries().size() == 1 ? url : whole},
         {"expect",
          Yaml::map(
              {{"route", fate.route.empty() ? Yaml::literal("null") : Yaml(fate.route)},
               {"upstream", fate.upstream},
               {"target", fate.target},
               {"host", only_if(!contains(request.url, "//" + fate.host + "/"), with_variables(fate.host))},
               {"status", only_if(fate.upstream.empty() || fate.status != 200, fate.status)}})}}));
  }

  /// Its status is 0 if it cannot be asked.
  review::Fate fate_of(const SampleRequest& request) const {
    try {
      return review::fate_of(snapshot_, request);
    } catch (const config::Invalid&) {
      return {};
    }
  }

 private:
  std::string with_variables(std::string text) const {
    constexpr std::string_view start = "unset-";
    for (std::size_t at = text.find(start); at != std::string::npos; at = text.find(start, at + 1)) {
      // One name may be the start of another.
      for (std::size_t size = text.size() - at; size > start.size(); --size) {
        const auto found = variables_.find(std::string_view(text).substr(at, size));
        if (found == variables_.end()) continue;
        text.replace(at, size, found->second);
        break;
      }
    }
    return text;
  }

  Model& model_;
  const gateway::Snapshot& snapshot_;
  RequestSearch search_;
  /// By what stands in for each.
  TextMap<std::string> variables_;
};

}  // namespace

void add_tests(Model& model, const gateway::Snapshot& snapshot) {
  net::Worker("import").call([&] {
    TestMaker maker(model, snapshot);
    for (std::size_t i = 0; i < model.routes.size(); ++i) maker.add_test(i);
    const SampleRequest any{"http://example.com/"};
    if (model.routes.empty()) maker.add("there is no route", any, maker.fate_of(any));
  });
}

}  // namespace tidegate::importers
