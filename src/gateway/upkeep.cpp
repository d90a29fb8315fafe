#include "upkeep.hpp"

namespace tidegate::gateway {

void Upkeep::take_on(const Snapshot& snapshot) {
  const server::ServerOptions& server = snapshot.options.server;
  for (const auto& [name, options] : snapshot.options.upstreams) {
    auto& keeper = keepers_[name];
    if (!keeper) keeper = std::make_unique<upstream::Keeper>(snapshot.upstreams.at(name), resolver_);
    keeper->configure(options, {server.zone, server.http.max_header_size});
  }
  for (const auto& adjust : snapshot.state.adjustments) adjust();
  for (const auto& [name, item] : snapshot.state.items()) {
    if (item.attend && !attendants_.contains(name)) attendants_[name] = item.attend(resolver_);
  }
}

void Upkeep::drop_all_but(const Snapshot& snapshot) {
  std::erase_if(keepers_, [&](const auto& entry) { return !snapshot.upstreams.contains(entry.first); });
  std::erase_if(attendants_,
                [&](const auto& entry) { return !snapshot.state.items().contains(entry.first); });
}

}  // namespace tidegate::gateway
