#include "tidegate/server/bindings.hpp"

#include <algorithm>

#include "tidegate/net/socket.hpp"

namespace tidegate::server {

std::vector<Binding> bind_listeners(const std::vector<std::shared_ptr<ListenerOptions>>& listeners,
                                    const std::optional<AdminOptions>& admin, std::vector<Binding> current,
                                    BindFailures& failures) {
  static std::atomic<std::uint64_t> last_id = 0;
  std::vector<Binding> wanted;
  wanted.reserve(listeners.size() + 1);
  for (const auto& listener : listeners) wanted.push_back({.options = listener});
  if (admin)
    wanted.push_back({.options = std::make_shared<ListenerOptions>(
                          ListenerOptions{.address = admin->address, .tls = admin->tls}),
                      .is_admin = true});

  // Names go first, since they are all that tells listeners on port 0 apart.
  for (const bool by_name : {true, false}) {
    for (Binding& binding : wanted) {
      const auto old = std::ranges::find_if(current, [&](const Binding& other) {
        return other.is_admin == binding.is_admin && other.options->address == binding.options->address &&
               (!by_name || other.options->name == binding.options->name);
      });
      if (binding.socket || old == current.end()) continue;
      binding = {old->id, old->socket, old->port, binding.options, binding.is_admin};
      current.erase(old);
    }
  }
  for (Binding& binding : wanted) {
    if (binding.socket) continue;
    std::vector<int> replacing;
    for (const Binding& old : current) {
      if (old.port == binding.options->address.port) replacing.push_back(old.socket->get());
    }
    try {
      binding.socket = std::make_shared<Descriptor>(net::listen_on(binding.options->address, replacing));
    } catch (const std::runtime_error& error) {
      if (!binding.options->is_optional) throw;
      failures[binding.options->address.text()] = error.what();
      continue;
    }
    binding.port = net::local_port(binding.socket->get());
    binding.id = ++last_id;
    binding.is_new = true;
  }
  std::erase_if(wanted, [](const Binding& binding) { return !binding.socket; });
  return wanted;
}

}  // namespace tidegate::server
