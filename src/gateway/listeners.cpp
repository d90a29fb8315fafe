#include "listeners.hpp"

#include <algorithm>
#include <iterator>

namespace tidegate::gateway {

using server::Binding;

void Listeners::inherit(std::vector<Binding> sockets) {
  std::ranges::move(sockets, std::back_inserter(inherited_));
}

bool Listeners::is_in_use(const Binding& inherited) const {
  return std::ranges::find(in_use_, inherited.socket, &Binding::socket) != in_use_.end();
}

std::vector<Binding> Listeners::bind(const Options& options, server::BindFailures& failures) const {
  std::vector<Binding> open = in_use_;
  std::ranges::copy_if(inherited_, std::back_inserter(open),
                       [this](const Binding& each) { return !is_in_use(each); });
  return server::bind_listeners(options.listeners, options.admin, std::move(open), failures);
}

void Listeners::announce() {
  const std::uint64_t announced = last_announced_;
  for (const Binding& binding : in_use_) {
    if (binding.id <= announced) continue;
    log::info("{} on {}", binding.is_admin ? "admin" : "listening", binding.bound_address());
    last_announced_ = std::max(last_announced_, binding.id);
  }
}

void Listeners::drop_unused() {
  std::erase_if(inherited_, [](const Binding& each) { return !each.is_activated; });
  for (const Binding& binding : inherited_) {
    if (!is_in_use(binding))
      log::warn("no listener has the address {} of an activated socket, so its clients wait",
                binding.bound_address());
  }
}

void Listeners::hand_over() {
  inherited_.clear();
  for (Binding& binding : in_use_) binding.socket.reset();
}

std::vector<Binding> Listeners::to_hand_over() const {
  std::vector<Binding> sockets = inherited_;
  std::ranges::copy_if(in_use_, std::back_inserter(sockets),
                       [](const Binding& each) { return !each.is_activated; });
  return sockets;
}

}  // namespace tidegate::gateway
