#pragma once

#include "kubernetes_client.hpp"
#include "query.hpp"
#include "shared_by_name.hpp"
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

 private:
  struct Slices;
  struct Services;
  class Endpoints;
  class ServiceList;

  QueryContext& context_;
  std::shared_ptr<const KubernetesClient> client_;
  /// By namespace.
  SharedByName<Slices> slices_;
  SharedByName<Services> services_;
};

}  // namespace tidegate::discovery
