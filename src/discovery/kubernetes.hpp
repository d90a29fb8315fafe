#pragma once

#include "shared_by_name.hpp"
#include "tidegate/discovery/kubernetes_client.hpp"
#include "tidegate/discovery/query.hpp"
#include "tidegate/discovery/resource_watch.hpp"
#include "tidegate/discovery/target.hpp"

namespace tidegate::discovery {

/// The sources of one cluster. All of a namespace share one watch of its EndpointSlices and, if they need it,
/// one of its Services.
class Kubernetes {
 public:
  Kubernetes(QueryContext& context, KubernetesAccess access)
      : context_(context), client_(std::make_shared<KubernetesClient>(std::move(access), context.readers)) {}

  std::unique_ptr<EndpointSource> endpoints(const Target& target, net::Job& observer);
  /// Those that have the catalog's port.
  std::unique_ptr<ServiceSource> services(const Catalog& catalog, net::Job& observer);

  const std::shared_ptr<const KubernetesClient>& client() const { return client_; }
  /// With empty text, one watch covers all namespaces.
  std::shared_ptr<const ResourceWatch> hold_slices(const std::string& namespace_name);

  bool reads_whole_cluster = false;

 private:
  struct Slices;
  struct Services;
  class Endpoints;
  class ServiceList;

  std::shared_ptr<Slices> slices_of(const std::string& namespace_name);

  QueryContext& context_;
  std::shared_ptr<const KubernetesClient> client_;
  /// By namespace.
  SharedByName<Slices> slices_;
  SharedByName<Services> services_;
};

}  // namespace tidegate::discovery
