#pragma once

#include <functional>
#include <map>

#include "tidegate/discovery/service_tracker.hpp"
#include "tidegate/upstream/endpoint_manager.hpp"
#include "tidegate/upstream/service_directory.hpp"

namespace tidegate::upstream {

/// What a config wants of one catalog.
struct ServicePlan {
  discovery::Catalog catalog;
  std::shared_ptr<ServiceDirectory> directory;
  /// What each service's options are made from.
  std::shared_ptr<const Options> defaults;
  /// A service gets an upstream if any of these, one for each route, allows its name.
  std::vector<std::function<bool(const std::string&)>> filters;
};

/// Keeps an upstream for each wanted service of a catalog, for as long as the registry has it.
class ServiceManager {
 public:
  static constexpr std::size_t max_services = 10'000;

  explicit ServiceManager(EndpointManager::Context& context)
      : context_(context), tracker_(context.sources, [this] { reconcile(); }) {}

  void configure(ServicePlan plan);
  /// Until this, the services that only the plan before wanted stay, for the workers that are still under it.
  void drop_unwanted();

  const discovery::ServiceTracker& tracker() const { return tracker_; }
  /// By service.
  const std::map<std::string, std::unique_ptr<EndpointManager>>& managers() const { return managers_; }

 private:
  void reconcile();
  std::shared_ptr<const Options> options_of(const std::string& service) const;

  EndpointManager::Context& context_;
  ServicePlan plan_;
  decltype(ServicePlan::filters) former_filters_;
  discovery::ServiceTracker tracker_;
  std::map<std::string, std::unique_ptr<EndpointManager>> managers_;
  bool is_full_ = false;
};

}  // namespace tidegate::upstream
