#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tidegate/config/fields.hpp"
#include "tidegate/net/address.hpp"

namespace tidegate::discovery {

/// host:port, http://host:port, https://host or unix:/path.
struct EndpointAddress {
  enum class Scheme { unstated, http, https, local };

  /// Throws config::Invalid.
  static EndpointAddress parse(std::string_view text);
  std::string text() const;
  bool operator==(const EndpointAddress&) const = default;
  bool is_name() const { return scheme != Scheme::local && !net::Ip::from(place.host); }

  Scheme scheme = Scheme::unstated;
  net::HostPort place;
  std::string path;
};

struct EndpointOptions {
  static constexpr std::uint32_t max_weight = 1'000'000;

  void describe(config::Fields& fields);
  bool operator==(const EndpointOptions&) const = default;

  EndpointAddress address;
  std::uint32_t weight = 1;
  std::string zone;
  std::uint32_t tier = 0;
};

/// An endpoint as its source gives it.
struct Instance : EndpointOptions {
  enum class Condition : std::uint8_t { up, draining, down };

  /// From a registry's fields. Throws config::Invalid.
  static Instance at(std::string_view host, std::optional<std::int64_t> port);
  bool operator==(const Instance&) const = default;

  Condition condition = Condition::up;
  /// Absent for a Unix socket, and for a name that is yet to be resolved.
  std::optional<net::Ip> ip;
};

using Instances = std::vector<Instance>;

}  // namespace tidegate::discovery
