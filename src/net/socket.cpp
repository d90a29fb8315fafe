#include "tidegate/net/socket.hpp"

#include <array>
#include <stdexcept>

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tidegate/base/text.hpp"

namespace tidegate::net {

namespace {

void set_option(int fd, int level, int name, int value) {
  ::setsockopt(fd, level, name, &value, sizeof value);
}

int get_option(int fd, int level, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  ::getsockopt(fd, level, name, &value, &size);
  return value;
}

// Accepted sockets inherit these. A peer that vanishes is noticed in two minutes.
void set_tcp_options(int fd) {
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 7);
}

Descriptor open_socket(int family) {
  Descriptor socket(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket && family != AF_UNIX) set_tcp_options(socket.get());
  return socket;
}

}  // namespace

Descriptor listen_on(const HostPort& address, const std::vector<int>& replacing) {
  SocketAddress local(Ip::from(address.host).value_or(Ip{}), address.port);
  Descriptor socket = open_socket(local.family());
  if (!socket && errno == EAFNOSUPPORT && address.host.empty())
    return listen_on({"0.0.0.0", address.port}, replacing);
  if (socket) {
    set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
    if (local.family() == AF_INET6)
      set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, address.host.empty() ? 0 : 1);
    constexpr int backlog = 65535;  // The kernel cuts it to somaxconn.
    // The port is shared only for this moment, so that a second daemon still finds it taken.
    const auto share_port = [&](int shared) {
      for (const int fd : replacing) set_option(fd, SOL_SOCKET, SO_REUSEPORT, shared);
      if (!replacing.empty()) set_option(socket.get(), SOL_SOCKET, SO_REUSEPORT, shared);
    };
    share_port(1);
    const bool listening =
        ::bind(socket.get(), local.get(), local.size()) == 0 && ::listen(socket.get(), backlog) == 0;
    share_port(0);
    if (listening) return socket;
  }
  throw std::runtime_error(fmt::format("cannot listen on {}: {}", address.text(), errno_text(errno)));
}

bool adopt_listener(int fd) {
  const int family = get_option(fd, SOL_SOCKET, SO_DOMAIN);
  if (get_option(fd, SOL_SOCKET, SO_ACCEPTCONN) == 0 || (family != AF_INET && family != AF_INET6))
    return false;
  ::fcntl(fd, F_SETFL, O_NONBLOCK);
  set_tcp_options(fd);
  return true;
}

HostPort local_address(int fd) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  ::getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size);
  std::string host = Ip::of(reinterpret_cast<const sockaddr&>(address)).text();
  if (host == "::" && get_option(fd, IPPROTO_IPV6, IPV6_V6ONLY) == 0) host.clear();
  return {std::move(host), local_port(fd)};
}

std::size_t socket_buffer_bytes(int fd) {
  std::array<std::uint32_t, SK_MEMINFO_VARS> counts{};
  socklen_t size = sizeof counts;
  ::getsockopt(fd, SOL_SOCKET, SO_MEMINFO, counts.data(), &size);
  return std::size_t{counts[SK_MEMINFO_RMEM_ALLOC]} + counts[SK_MEMINFO_WMEM_QUEUED] +
         counts[SK_MEMINFO_FWD_ALLOC];
}

std::uint16_t local_port(int fd) {
  sockaddr_in6 address{};  // Both families keep the port in the same place.
  socklen_t size = sizeof address;
  ::getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

Descriptor start_connect(const SocketAddress& address, ReservedFds reserve) {
  Descriptor socket = open_socket(address.family());
  if (!socket) return socket;
  int error = EMFILE;
  if (reserve == ReservedFds::may_use || !is_reserved(socket.get())) {
    if (::connect(socket.get(), address.get(), address.size()) == 0 || errno == EINPROGRESS) return socket;
    error = errno;
  }
  socket.reset();
  errno = error;
  return socket;
}

bool has_route(const SocketAddress& address) {
  const Descriptor socket(::socket(address.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return (socket && ::connect(socket.get(), address.get(), address.size()) == 0) || is_shortage(errno);
}

Descriptor listen_at(const std::string& path) {
  const SocketAddress address(path);
  if (!start_connect(address, ReservedFds::may_use) && errno == ECONNREFUSED) ::unlink(path.c_str());
  Descriptor socket = open_socket(AF_UNIX);
  // The file takes its mode from the socket.
  if (!socket || ::fchmod(socket.get(), 0600) != 0 ||
      ::bind(socket.get(), address.get(), address.size()) != 0 || ::listen(socket.get(), SOMAXCONN) != 0)
    throw std::runtime_error(fmt::format("cannot listen at {}: {}", path, errno_text(errno)));
  return socket;
}

}  // namespace tidegate::net
