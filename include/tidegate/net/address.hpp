#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <sys/socket.h>

namespace tidegate::net {

/// An IPv6 address, or an IPv4 one in its mapped form.
struct Ip {
  static std::optional<Ip> from(std::string_view text);
  static Ip from_bytes(std::string_view four_or_sixteen);
  static Ip of(const sockaddr& address);

  bool is_v4() const;
  bool is_loopback() const;
  Ip masked(int bits) const;
  std::string text() const;
  std::string_view view() const { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

  bool operator==(const Ip&) const = default;
  std::strong_ordering operator<=>(const Ip& other) const { return bytes <=> other.bytes; }

  std::array<std::uint8_t, 16> bytes{};
};

struct Cidr {
  /// Takes a bare address too. Throws config::Invalid.
  static Cidr parse(std::string_view text);
  std::string text() const;
  bool contains(const Ip& ip) const { return ip.masked(bits) == base && ip.is_v4() == base.is_v4(); }

  bool operator==(const Cidr&) const = default;

  Ip base;
  int bits = 128;
};

bool any_contains(std::span<const Cidr> ranges, const Ip& ip);

struct HostPort {
  /// Takes host:port, [v6]:port and :port, and no port if there is a default. Throws config::Invalid.
  static HostPort parse(std::string_view text, std::optional<std::uint16_t> default_port = {});
  std::string text() const;
  bool operator==(const HostPort&) const = default;

  std::string host;
  std::uint16_t port = 0;
};

class SocketAddress {
 public:
  static constexpr std::size_t max_path = 107;

  SocketAddress() = default;
  SocketAddress(const Ip& ip, std::uint16_t port);
  explicit SocketAddress(std::string_view unix_path);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return size_; }
  int family() const { return storage_.ss_family; }

 private:
  sockaddr_storage storage_{};
  socklen_t size_ = 0;
};

}  // namespace tidegate::net
