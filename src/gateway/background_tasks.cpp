#include "background_tasks.hpp"

#include <algorithm>

namespace tidegate::gateway {

namespace {

constexpr Duration max_readiness_wait = 10s;

}  // namespace

void BackgroundTasks::apply(const Snapshot& snapshot) {
  if (context_.is_starting) {
    ready_by_ = Clock::now() + max_readiness_wait;
  } else if (is_ready()) {
    // A gateway that serves must not be taken out of service for what a reload adds.
    ready_by_ = {};
  }
  const std::optional<ClusterOptions>& cluster = snapshot.options.kubernetes;
  sources_.configure(snapshot.options.discovery, cluster && cluster->namespaces.empty());
  context_.zone = snapshot.options.server.zone;
  context_.max_header_size = snapshot.options.server.http.max_header_size;
  for (const auto& [name, options] : snapshot.options.upstreams) {
    auto& manager = endpoint_managers_[name];
    if (!manager)
      manager = std::make_unique<upstream::EndpointManager>(snapshot.upstreams.at(name), context_);
    // A change in a cluster leaves most upstreams as they are.
    if (!manager->has_options(*options)) manager->configure(options);
  }
  for (const auto& [prefix, plan] : snapshot.service_plans) {
    auto& manager = service_managers_[prefix];
    if (!manager) manager = std::make_unique<upstream::ServiceManager>(context_);
    manager->configure(plan);
  }
  // These would go on opening sources under the new settings, which may lack their registry.
  std::erase_if(service_managers_,
                [&](const auto& entry) { return !snapshot.service_plans.contains(entry.first); });
  context_.is_starting = false;
  for (const auto& adjust : snapshot.state.on_commit) adjust();
  for (const auto& [name, item] : snapshot.state.items()) {
    if (item.start_background_task && !tasks_.contains(name))
      tasks_[name] = item.start_background_task(resolver_);
  }
  apply_acme(snapshot);
}

void BackgroundTasks::apply_acme(const Snapshot& snapshot) {
  const Options& options = snapshot.options;
  if (!options.acme) return acme_.reset();
  if (!acme_) acme_ = std::make_unique<acme::Manager>(snapshot.issued_certificates, resolver_);
  const bool has_plain_listener =
      std::ranges::any_of(options.listeners, [](const auto& each) { return !each->tls; });
  acme_->configure({*options.acme, options.acme_names, has_plain_listener, snapshot.redis});
}

void BackgroundTasks::when_applied(std::function<void()> done) {
  on_applied_ = std::move(done);
  check_applied();
}

void BackgroundTasks::check_applied() {
  if (on_applied_ && std::ranges::all_of(endpoint_managers(), &upstream::EndpointManager::is_configured))
    std::exchange(on_applied_, {})();
}

void BackgroundTasks::drop_all_but(const Snapshot& snapshot) {
  std::erase_if(endpoint_managers_,
                [&](const auto& entry) { return !snapshot.upstreams.contains(entry.first); });
  for (const auto& [prefix, manager] : service_managers_) manager->drop_unwanted();
  std::erase_if(tasks_, [&](const auto& entry) { return !snapshot.state.items().contains(entry.first); });
}

std::vector<upstream::EndpointManager*> BackgroundTasks::endpoint_managers() const {
  std::vector<upstream::EndpointManager*> all;
  for (const auto& [name, manager] : endpoint_managers_) all.push_back(manager.get());
  for (const auto& [prefix, services] : service_managers_) {
    for (const auto& [name, manager] : services->managers()) all.push_back(manager.get());
  }
  return all;
}

upstream::EndpointManager* BackgroundTasks::endpoint_manager(const std::string& name) const {
  if (const auto found = endpoint_managers_.find(name); found != endpoint_managers_.end())
    return found->second.get();
  for (const auto& [prefix, services] : service_managers_) {
    for (const auto& [service, manager] : services->managers()) {
      if (manager->upstream()->name == name) return manager.get();
    }
  }
  return nullptr;
}

bool BackgroundTasks::is_ready() {
  if (Clock::now() >= ready_by_) return true;
  const bool has_all =
      std::ranges::all_of(service_managers_,
                          [](const auto& entry) { return entry.second->tracker().has_answer(); }) &&
      std::ranges::all_of(endpoint_managers(), &upstream::EndpointManager::has_answered);
  if (has_all) ready_by_ = {};
  return has_all;
}

}  // namespace tidegate::gateway
