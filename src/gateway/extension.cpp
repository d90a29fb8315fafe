#include "tidegate/gateway/extension.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "route_builder.hpp"
#include "tidegate/cache/environment.hpp"

namespace tidegate::gateway {

namespace {

bool is_catch_all(const routing::Match& match) {
  const auto is_root = [](const std::string& path) { return path == "/"; };
  return match.hosts.empty() && match.listeners.empty() && match.paths.empty() && !match.regex &&
         std::ranges::all_of(match.prefixes, is_root) && std::ranges::all_of(match.starts, is_root);
}

/// For the files' routes, against 0 for the cluster's: they keep their order, and only the catch-alls that
/// every other one beats come after the cluster's.
std::vector<int> priorities_around_cluster(const Options& options) {
  int lowest = 0;
  std::vector<int> levels;
  for (const auto& route : options.routes) {
    if (!is_catch_all(route->match)) lowest = std::min(lowest, route->priority);
    levels.push_back(route->priority);
  }
  std::ranges::sort(levels);
  std::vector<int> priorities;
  for (const auto& route : options.routes) {
    const auto rank = std::ranges::lower_bound(levels, route->priority) - levels.begin();
    const bool yields = is_catch_all(route->match) && route->priority <= lowest;
    priorities.push_back(static_cast<int>(yields ? rank - std::ssize(levels) : rank + 1));
  }
  return priorities;
}

std::shared_ptr<Snapshot> copy_of(const std::shared_ptr<const Snapshot>& of_files, const Snapshot* previous) {
  auto copy = std::make_shared<Snapshot>(*of_files);
  copy->of_files = of_files;
  if (previous != nullptr) copy->state.inherit(previous->state.items());
  // Routes enter themselves in it.
  if (copy->cache) copy->cache = std::make_shared<cache::Environment>(*copy->cache);
  return copy;
}

}  // namespace

struct Extension::Parts {
  Parts(const std::shared_ptr<const Snapshot>& of_files, const Snapshot* previous)
      : files(*of_files), snapshot(copy_of(of_files, previous)) {
    for (const Options::File& file : std::span(files.options.files).subspan(1))
      reader.add_document({file.name});
    for (const auto& route : files.options.routes) route_names.insert(route->name);
    for (const auto& consumer : files.options.consumers) consumer_names.insert(consumer.first);
  }

  Fault attempt(config::Position at, const std::function<void()>& step) {
    reader.within("", at, step);
    config::Reader::Outcome outcome = reader.take_outcome();
    if (!outcome.errors.empty()) return std::move(outcome.errors.front());
    for (const auto& [kind, name, place] : outcome.references) {
      if (kind == "listener" || (kind == "upstream" && upstream_names.contains(name)) ||
          (kind == "consumer" && consumer_names.contains(name)))
        continue;
      return config::Problem{place.at, fmt::format("{}: no {} is named \"{}\"", place.path, kind, name)};
    }
    return std::nullopt;
  }

  void check_names(const proxy::RouteOptions& route) {
    if (route_names.contains(route.name))
      throw config::Invalid(fmt::format("the gateway has a route named \"{}\" already", route.name));
    for (const filters::Entry& entry : route.filters) {
      const std::string name(entry.filter->name());
      if (files.limits.contains(name) || files.concurrency_limits.contains(name))
        reader.error(entry.place, fmt::format("the gateway has a limit named \"{}\" of its own", name));
    }
  }

  const Snapshot& files;
  std::shared_ptr<Snapshot> snapshot;
  config::Reader reader{config::Document{files.options.files.front().name}, config::Secrets::required};
  const filters::FilterSets no_sets{{}, reader};
  RouteBuilder routes{*snapshot, no_sets, reader};
  TextSet route_names;
  TextSet consumer_names;
  TextSet upstream_names;
};

Extension::Extension(const std::shared_ptr<const Snapshot>& of_files, const Snapshot* previous)
    : parts_(std::make_unique<Parts>(of_files, previous)) {}

Extension::~Extension() = default;

std::uint32_t Extension::add_document(config::Document document) {
  document.is_confined = true;
  parts_->snapshot->options.files.push_back({.name = document.name, .is_object = true});
  return parts_->reader.add_document(std::move(document));
}

void Extension::put_listener(std::shared_ptr<server::ListenerOptions> listener) {
  auto& listeners = parts_->snapshot->options.listeners;
  const auto found =
      std::ranges::find_if(listeners, [&](const auto& other) { return other->address == listener->address; });
  (found != listeners.end() ? *found : listeners.emplace_back()) = std::move(listener);
}

bool Extension::has_upstream(const std::string& name) const {
  return parts_->upstream_names.contains(name);
}

Extension::Fault Extension::add_upstream(const std::string& name, const config::Node& node,
                                         std::uint64_t fingerprint) {
  Parts& parts = *parts_;
  if (parts.snapshot->upstreams.contains(name))
    return config::Problem{node.at, fmt::format("the gateway has an upstream named \"{}\" of its own", name)};
  // The files give the defaults.
  const auto kept = state().keep<std::shared_ptr<upstream::Options>>(
      fmt::format("options of upstream {} {} {}", name, fingerprint, fmt::ptr(&parts.files)));
  if (!*kept) {
    std::shared_ptr<upstream::Options> options;
    if (Fault fault = parts.attempt(node.at, [&] {
          upstream::Defaults::Applied{{}, parts.files.options.defaults.upstream}.read(node, parts.reader,
                                                                                      options);
        }))
      return fault;
    options->discover.value().is_tenants = true;
    // They outlive the numbers of the objects' documents.
    options->at = parts.files.options.kubernetes.value().place.at;
    *kept = options;
  }
  parts.snapshot->options.upstreams.emplace_back(name, *kept);
  parts.routes.add_upstream(name, **kept);
  parts.upstream_names.insert(name);
  return std::nullopt;
}

Extension::Fault Extension::add_route(const config::Node& node,
                                      const std::function<void(proxy::RouteOptions&)>& adjust) {
  Parts& parts = *parts_;
  std::shared_ptr<proxy::RouteOptions> options;
  std::shared_ptr<const proxy::Route> route;
  Fault fault = parts.attempt(node.at, [&] {
    config::Shared<proxy::RouteOptions>::read(node, parts.reader, options);
    if (parts.reader.error_count() == 0) parts.check_names(*options);
  });
  if (fault) return fault;
  adjust(*options);
  fault = parts.attempt(node.at, [&] { route = parts.routes.make_route(options); });
  if (fault) return fault;
  parts.route_names.insert(options->name);
  parts.snapshot->options.routes.push_back(options);
  parts.snapshot->routes.push_back(route);
  return std::nullopt;
}

Extension::Fault Extension::check(const config::Node& node, const config::Fields::Describe& describe) {
  return parts_->attempt(node.at, [&] { config::Fields::read(node, parts_->reader, describe); });
}

runtime::StateStore& Extension::state() {
  return parts_->snapshot->state;
}

std::shared_ptr<const Snapshot> Extension::finish() {
  Snapshot& snapshot = *parts_->snapshot;
  std::vector<int> priorities = priorities_around_cluster(parts_->files.options);
  priorities.resize(snapshot.routes.size());
  parts_->routes.finish(priorities);
  snapshot.secrets.merge(parts_->reader.secrets);
  snapshot.state.seal();
  return parts_->snapshot;
}

}  // namespace tidegate::gateway
