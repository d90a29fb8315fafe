#include "background_tasks.hpp"

namespace tidegate::gateway {

void BackgroundTasks::apply(const Snapshot& snapshot) {
  const server::ServerOptions& server = snapshot.options.server;
  for (const auto& [name, options] : snapshot.options.upstreams) {
    auto& manager = endpoint_managers_[name];
    if (!manager)
      manager = std::make_unique<upstream::EndpointManager>(snapshot.upstreams.at(name), resolver_);
    manager->configure(options, {server.zone, server.http.max_header_size});
  }
  for (const auto& adjust : snapshot.state.on_commit) adjust();
  for (const auto& [name, item] : snapshot.state.items()) {
    if (item.start_background_task && !tasks_.contains(name))
      tasks_[name] = item.start_background_task(resolver_);
  }
}

void BackgroundTasks::drop_all_but(const Snapshot& snapshot) {
  std::erase_if(endpoint_managers_,
                [&](const auto& entry) { return !snapshot.upstreams.contains(entry.first); });
  std::erase_if(tasks_, [&](const auto& entry) { return !snapshot.state.items().contains(entry.first); });
}

}  // namespace tidegate::gateway
