#include "tidegate/upstream/service_manager.hpp"

#include <algorithm>

#include "tidegate/base/log.hpp"

namespace tidegate::upstream {

void ServiceManager::configure(ServicePlan plan) {
  former_filters_ = std::exchange(plan_, std::move(plan)).filters;
  tracker_.follow(plan_.catalog);
  for (const auto& [service, manager] : managers_) manager->configure(options_of(service));
  reconcile();
}

void ServiceManager::drop_unwanted() {
  former_filters_.clear();
  reconcile();
}

std::shared_ptr<const Options> ServiceManager::options_of(const std::string& service) const {
  const auto options = std::make_shared<Options>(*plan_.defaults);
  options->discover = plan_.catalog.target_of(service);
  return options;
}

void ServiceManager::reconcile() {
  const auto is_wanted = [&](const std::string& service) {
    const auto allows = [&](const auto& filter) { return filter(service); };
    return tracker_.names().contains(service) &&
           (std::ranges::any_of(plan_.filters, allows) || std::ranges::any_of(former_filters_, allows));
  };
  // They are retired only once no new request can find them.
  std::vector<std::unique_ptr<EndpointManager>> leaving;
  for (auto& [service, manager] : managers_) {
    if (!is_wanted(service)) leaving.push_back(std::move(manager));
  }
  std::erase_if(managers_, [](const auto& entry) { return !entry.second; });

  bool is_full = false;
  for (const std::string& service : tracker_.names()) {
    if (managers_.contains(service) || !is_wanted(service)) continue;
    is_full = managers_.size() == max_services;
    if (is_full) break;
    auto& manager = managers_[service] = std::make_unique<EndpointManager>(
        std::make_shared<Upstream>(plan_.catalog.prefix() + service), context_);
    manager->configure(options_of(service));
  }
  if (!std::exchange(is_full_, is_full) && is_full)
    log::warn("discovery: {} has more than {} wanted services, and the rest get a 404",
              tracker_.report().target, max_services);

  ServiceDirectory::Upstreams upstreams;
  for (const auto& [service, manager] : managers_)
    upstreams.emplace_hint(upstreams.end(), service, manager->upstream());
  using State = ServiceDirectory::State;
  const bool fails = tracker_.report().state == discovery::SourceStatus::State::failing;
  plan_.directory->publish(std::move(upstreams), tracker_.has_answer() ? State::answered
                                                 : fails               ? State::failing
                                                                       : State::waiting);
}

}  // namespace tidegate::upstream
