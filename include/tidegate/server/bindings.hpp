#pragma once

#include "tidegate/base/descriptor.hpp"
#include "tidegate/server/server_options.hpp"

namespace tidegate::server {

/// A listening socket. It is kept across reloads for as long as its address stays listed.
struct Binding {
  /// With the port that the system chose.
  std::string bound_address() const { return net::HostPort{options->address.host, port}.text(); }

  /// It rises with each socket. It is 0 for one that was inherited, and is not in use.
  std::uint64_t id = 0;
  std::shared_ptr<Descriptor> socket;
  std::uint16_t port = 0;
  std::shared_ptr<const ListenerOptions> options;
  bool is_admin = false;
  /// A service manager made it, and keeps it open.
  bool is_activated = false;
};

/// Why optional listeners have no socket, by their addresses.
using BindFailures = std::map<std::string, std::string>;

/// Those of systemd's socket activation. It clears their variables, so it must come before any thread starts.
std::vector<Binding> take_activated_sockets();

/// A socket for each listener, in order, and then the admin listener's. Throws std::runtime_error.
std::vector<Binding> bind_listeners(const std::vector<std::shared_ptr<ListenerOptions>>& listeners,
                                    const std::optional<AdminOptions>& admin, std::vector<Binding> current,
                                    BindFailures& failures);

}  // namespace tidegate::server
