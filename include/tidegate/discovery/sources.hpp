#pragma once

#include <memory>

#include "tidegate/discovery/options.hpp"
#include "tidegate/discovery/saved_answer.hpp"
#include "tidegate/net/job.hpp"
#include "tidegate/net/resolver.hpp"

namespace tidegate::discovery {

class KubernetesClient;
class ResourceWatch;
struct QueryContext;

/// Opens the sources of one gateway, on its worker. Those that ask the same of the same registry share the
/// query, so one that is opened again before the old one goes starts with its answer. It outlives them.
class Sources {
 public:
  /// `lookup` is as for `resolver`, which finds the registries themselves.
  Sources(net::Resolver& resolver, net::Resolver::Lookup lookup);
  ~Sources();

  /// For the sources that are opened from now on. With `reads_whole_cluster`, one watch has the
  /// EndpointSlices of all namespaces.
  void configure(const Options& options, bool reads_whole_cluster = false);

  static std::unique_ptr<EndpointSource> open(const std::vector<EndpointOptions>& list);
  std::unique_ptr<EndpointSource> open(const Target& target, Duration dns_refresh, net::Job& observer);
  std::unique_ptr<ServiceSource> open(const Catalog& catalog, net::Job& observer);

  QueryContext& context();
  /// These two need `discovery.kubernetes`. The client is another once that has changed.
  std::shared_ptr<const KubernetesClient> kubernetes_client() const;
  /// While it is held, a new upstream in the namespace has its endpoints at once. Empty text stands for all.
  std::shared_ptr<const ResourceWatch> hold_endpoint_slices(const std::string& namespace_name);

  /// For the names of endpoints.
  net::Resolver& resolver();

  /// The state file's entry for something of a registry. Call `save_soon` after changing it.
  std::shared_ptr<SavedAnswer> saved(SourceKind kind, const std::string& subject);
  void save_soon();
  /// Logs, once, that the state file stands in for a source.
  void note_restored();
  /// Writes the state file now, if it is behind.
  void flush();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tidegate::discovery
