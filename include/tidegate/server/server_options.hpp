#pragma once

#include "tidegate/config/fields.hpp"
#include "tidegate/http/server.hpp"
#include "tidegate/net/tls_context.hpp"

namespace tidegate::server {

/// An IP address, or none for all, and a port.
struct ListenAddress : net::HostPort {
  /// Throws config::Invalid.
  static ListenAddress parse(std::string_view text);
  bool is_loopback() const;
  /// Whether one connection could reach both.
  bool overlaps(const ListenAddress& other) const;
};

struct ListenerOptions {
  void describe(config::Fields& fields);
  std::string name_or_address() const { return name.empty() ? address.text() : name; }

  ListenAddress address;
  std::string name;
  bool proxy_protocol = false;
  bool allow_half_close = false;
  std::optional<net::TlsServerOptions> tls;
  config::Place place;
  /// It is a cluster's, so the rest of the config is served even if it cannot be bound.
  bool is_optional = false;
};

struct AdminOptions {
  void describe(config::Fields& fields);

  /// Differs once a handshake that passed may no longer.
  std::uint64_t trust_fingerprint() const;

  ListenAddress address;
  std::string token;
  std::optional<net::TlsServerOptions> tls;
};

/// auto, off or a size.
struct MaxMemory {
  struct Format {
    static void read(const config::Node& node, config::Reader& reader, MaxMemory& value);
    static void schema(JsonWriter& json);
    static void dump(config::Dump& json, const MaxMemory& value);
  };

  bool is_auto = true;
  /// Nothing for auto and for off.
  std::optional<std::uint64_t> bytes;
};

struct ServerOptions {
  void describe(config::Fields& fields);

  std::optional<std::size_t> workers;
  std::string zone;
  std::vector<net::Cidr> trusted_proxies;
  bool watch_config = true;
  std::optional<std::size_t> max_connections;
  MaxMemory max_memory;
  http::ServerSettings http;
  Duration drain_delay = 0s;
  Duration drain_timeout = 25s;
  Duration upgrade_timeout = 30s;
  std::size_t lua_memory = 64 * 1024 * 1024;
  std::size_t lua_shared = 16 * 1024 * 1024;
};

}  // namespace tidegate::server
