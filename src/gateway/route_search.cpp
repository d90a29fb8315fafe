#include "tidegate/gateway/route_search.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::gateway {

using routing::Found;
using routing::RequestSearch;

namespace {

// These searches are part of every load.
constexpr std::size_t max_steps = 20'000'000;
constexpr int max_notes_per_route = 5;

void note_taker(const proxy::RouteOptions& route, const proxy::Route& guarded,
                const RequestSearch::Result& result, config::Reader& reader) {
  const auto auth = std::ranges::find_if(
      guarded.layers, [](const proxy::Layer& layer) { return layer.filter->authenticates(); });
  const bool is_sure = result.found == Found::yes;
  reader.note(route.place, fmt::format("route \"{}\" has no auth filter, and {} requests from \"{}\" {}, "
                                       "which has {}; give it one, or write public: true{}",
                                       route.name, is_sure ? "takes" : "may take", guarded.options->name,
                                       reader.locate(guarded.options->place.at, route.place.at), auth->type,
                                       is_sure ? ". For example: " + result.sample.text() : ""));
}

}  // namespace

std::vector<ListenerPair> paired_listeners(const Options& before, const Options& after) {
  std::vector<ListenerPair> pairs;
  for (const auto& now : after.listeners) {
    const std::size_t count = pairs.size();
    for (const auto& old : before.listeners) {
      if (old->address.overlaps(now->address)) pairs.emplace_back(old.get(), now.get());
    }
    const auto namesake =
        std::ranges::find_if(before.listeners, [&](const auto& old) { return old->name == now->name; });
    if (pairs.size() == count && namesake != before.listeners.end())
      pairs.emplace_back(namesake->get(), now.get());
  }
  const auto first_of = [](const Options& options) {
    // It stands for those that a cluster will bring.
    static const server::ListenerOptions unnamed;
    return options.listeners.empty() ? &unnamed : options.listeners.front().get();
  };
  if (pairs.empty()) pairs.emplace_back(first_of(before), first_of(after));
  return pairs;
}

std::vector<RequestSearch::Listener> common_listeners(const Options& before, const Options& after) {
  std::vector<RequestSearch::Listener> common;
  for (const auto& [old, now] : paired_listeners(before, after))
    common.push_back({{old->name, now->name}, now->address.port, now->tls.has_value()});
  return common;
}

void note_unguarded_routes(const Snapshot& snapshot, config::Reader& reader) {
  // What would become of each request if the routes in doubt were not there.
  std::vector<bool> in_doubt;
  std::vector<routing::Router::Entry> other_entries;
  std::vector<const proxy::Route*> others;
  for (std::size_t i = 0; i < snapshot.routes.size(); ++i) {
    const proxy::Route& route = *snapshot.routes[i];
    in_doubt.push_back(!route.needs_credential() && !route.options->is_public);
    if (in_doubt.back()) continue;
    other_entries.push_back(snapshot.router->entries()[i]);
    others.push_back(&route);
  }
  if (others.size() == in_doubt.size() || std::ranges::none_of(others, &proxy::Route::needs_credential))
    return;

  const routing::Router without(std::move(other_entries));
  RequestSearch search(without, *snapshot.router, common_listeners(snapshot.options, snapshot.options),
                       snapshot.secrets, max_steps);
  std::vector<int> note_counts(in_doubt.size());
  const bool is_complete = search.for_each_overlap(
      std::vector<bool>(others.size()), in_doubt, [&](std::size_t from, std::size_t to) {
        if (!others[from]->needs_credential() || note_counts[to] == max_notes_per_route) return;
        const RequestSearch::Result result = search.find(from, to);
        if (result.found == Found::no || search.is_exhausted()) return;
        ++note_counts[to];
        note_taker(*snapshot.routes[to]->options, *others[from], result, reader);
      });
  if (!is_complete)
    reader.note(
        {},
        "too many routes overlap to tell of each one without an auth filter whether it takes requests "
        "from one with; write public: true on those that are meant to have none");
}

void warn_of_shadowed_routes(const Snapshot& snapshot, config::Reader& reader) {
  const routing::Router& router = *snapshot.router;
  const auto& routes = snapshot.options.routes;
  std::vector<bool> is_reported(routes.size());
  for (const auto& [hidden, winner] : router.shadowed()) {
    is_reported[hidden] = true;
    const config::Position at = routes[winner]->place.at;
    reader.warn(routes[hidden]->place,
                fmt::format(R"(route "{}" can never match: "{}"{} takes all its requests)",
                            routes[hidden]->name, routes[winner]->name,
                            at.document == routes[hidden]->place.at.document
                                ? ""
                                : " " + reader.locate(at, routes[hidden]->place.at)));
  }
  if (!router.has_priorities()) return;
  RequestSearch search(router, router, common_listeners(snapshot.options, snapshot.options), {}, max_steps);
  for (std::size_t i = 0; i < routes.size(); ++i) {
    if (is_reported[i]) continue;
    const RequestSearch::Result result = search.find(i, i);
    if (result.found == Found::no)
      reader.warn(routes[i]->place,
                  fmt::format(R"(route "{}" can never match: {})", routes[i]->name,
                              result.winner.empty()
                                  ? "no request meets its conditions"
                                  : fmt::format("\"{}\", or others before it, take all its requests",
                                                result.winner)));
  }
}

}  // namespace tidegate::gateway
