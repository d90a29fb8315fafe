#pragma once

#include <cstdint>

#include "tidegate/base/descriptor.hpp"
#include "tidegate/net/address.hpp"
#include "tidegate/net/descriptors.hpp"

namespace tidegate::net {

/// A socket that listens. An empty host stands for every address of both families. Throws std::runtime_error.
/// It may overlap with the sockets that it is `replacing`, as 127.0.0.1:80 does with 0.0.0.0:80.
Descriptor listen_on(const HostPort& address, const std::vector<int>& replacing = {});

/// Gives a listening socket that another program made the settings of `listen_on`. Returns false if it is not
/// TCP's.
bool adopt_listener(int fd);

/// Its host is empty if it listens on every address of both families.
HostPort local_address(int fd);

std::uint16_t local_port(int fd);

/// Whether a count of memory takes in what the kernel holds for sockets.
enum class SocketBuffers { ignored, counted };
/// 0 if it is no socket.
std::size_t socket_buffer_bytes(int fd);

/// A socket whose connection is under way; or none, with errno set.
Descriptor start_connect(const SocketAddress& address, ReservedFds reserve);

/// Whether this host has a route to the address. It sends nothing.
bool has_route(const SocketAddress& address);

/// A socket that listens at the path, for its owner alone. It replaces one that nobody listens on. Throws
/// std::runtime_error.
Descriptor listen_at(const std::string& path);

}  // namespace tidegate::net
