#include "tidegate/server/bindings.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/format.h>

#include "tidegate/base/environment.hpp"
#include "tidegate/net/socket.hpp"

namespace tidegate::server {

namespace {

/// `ListenStream=80` makes a socket for both families, which also serves a listener on every address of one.
bool can_serve(const Binding& activated, const ListenAddress& wanted) {
  const auto is_any = [](const std::string& host) {
    return host.empty() || host == "0.0.0.0" || host == "::";
  };
  const std::string host = net::local_address(activated.socket->get()).host;
  if (activated.port != wanted.port) return false;
  return host.empty() || wanted.host.empty() ? is_any(host) && is_any(wanted.host)
                                             : net::Ip::from(host) == net::Ip::from(wanted.host);
}

}  // namespace

std::vector<Binding> take_activated_sockets() {
  constexpr int first_fd = 3;
  const bool is_for_this_process = take_number_from_environment("LISTEN_PID") == ::getpid();
  const int count = take_number_from_environment("LISTEN_FDS").value_or(0);
  std::vector<Binding> sockets;
  for (int fd = first_fd;
       is_for_this_process && fd - first_fd < count && ::fcntl(fd, F_SETFD, FD_CLOEXEC) == 0; ++fd) {
    if (!net::adopt_listener(fd))
      throw std::runtime_error(fmt::format(
          "descriptor {} of socket activation is not a listening TCP socket; use ListenStream and Accept=no",
          fd));
    const net::HostPort address = net::local_address(fd);
    sockets.push_back({.socket = std::make_shared<Descriptor>(fd),
                       .port = address.port,
                       .options = std::make_shared<ListenerOptions>(ListenerOptions{{address}}),
                       .is_activated = true});
  }
  return sockets;
}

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
        if (other.is_activated)
          return (other.id == 0 || other.is_admin == binding.is_admin) &&
                 can_serve(other, binding.options->address);
        return other.is_admin == binding.is_admin && other.options->address == binding.options->address &&
               (!by_name || other.options->name == binding.options->name);
      });
      if (binding.socket || old == current.end()) continue;
      binding = {old->id != 0 ? old->id : ++last_id,
                 old->socket,
                 old->port,
                 binding.options,
                 binding.is_admin,
                 old->is_activated};
      current.erase(old);
    }
  }
  for (Binding& binding : wanted) {
    if (binding.socket) continue;
    std::vector<int> replacing;
    for (const Binding& old : current) {
      if (old.port == binding.options->address.port && !old.is_activated)
        replacing.push_back(old.socket->get());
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
  }
  std::erase_if(wanted, [](const Binding& binding) { return !binding.socket; });
  return wanted;
}

}  // namespace tidegate::server
