#pragma once

#include <span>

#include "caller_notes.hpp"
#include "fences.hpp"
#include "route_filters.hpp"
#include "tidegate/filters/filter_sets.hpp"

namespace tidegate::gateway {

/// Makes routes that are ready to serve of their options, and gathers in a snapshot what their filters share.
class RouteBuilder {
 public:
  /// The snapshot has its consumers and its Redis client.
  RouteBuilder(Snapshot& snapshot, const filters::FilterSets& sets, config::Reader& reader);

  /// Before any route, unless the snapshot has its shared filters. `parameters` are those of all routes.
  void prepare_top_level(const TextSet& parameters);
  /// For one that the snapshot did not have at first.
  void add_upstream(const std::string& name, const upstream::Options& options);
  std::shared_ptr<const proxy::Route> make_route(const std::shared_ptr<proxy::RouteOptions>& options);
  std::shared_ptr<const proxy::Route> make_unrouted() const;
  void check_across_routes() const;
  /// Once the snapshot has all its routes. `priorities`, if there are any, stand in for their own.
  void finish(std::span<const int> priorities = {});

 private:
  const filters::SharedFilters& shared() const { return *snapshot_.shared_filters; }
  void swap_gathered();
  std::shared_ptr<script::Environment> script_environment();
  std::shared_ptr<cache::Environment> cache_environment();
  upstream::UpstreamClient upstream_client(
      const std::string& name, const upstream::Overrides& overrides,
      std::shared_ptr<const upstream::RouteGuards> guards = nullptr) const;
  std::shared_ptr<const upstream::RouteGuards> make_guards(const std::string& route,
                                                           const upstream::RouteGuardOptions& options);
  /// `route` is null for a top-level entry.
  void prepare(const filters::Entry& entry, const proxy::RouteOptions* route, bool is_in_filters = true);
  std::string named_with_place(const proxy::RouteOptions& route, config::Position message_at) const;
  void add_services(proxy::Route& route);
  void add_listed_layers(proxy::Route& route);
  void add_other_layers(proxy::Route& route);
  void check_skipped_names(const proxy::RouteOptions& route) const;
  /// Whatever goes by the caller needs an auth filter before it.
  void check_identities(const proxy::RouteOptions& route, const filters::Chain& chain) const;

  Snapshot& snapshot_;
  const Options& options_;
  const filters::FilterSets& sets_;
  config::Reader& reader_;
  filters::Context context_;
  Fences fences_{options_, reader_};
  CallerNotes caller_notes_;
  RouteFilters route_filters_{snapshot_, context_};
  TextMap<const upstream::Options*> upstream_options_;
};

}  // namespace tidegate::gateway
