#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tidegate/base/hash.hpp"
#include "tidegate/config/fields.hpp"
#include "tidegate/http/exchange.hpp"

namespace tidegate::http {

/// One thing that can be read from a request.
struct Attribute {
  enum class Kind {
    ip,
    path,
    host,
    consumer,
    plan,
    groups,
    credential,
    all,
    header,
    cookie,
    query,
    param,
    claim
  };

  /// Throws config::Invalid.
  static Attribute parse(std::string_view text);
  std::string text() const;

  /// Nothing if the request lacks it.
  std::optional<std::string_view> read(const Exchange& exchange) const;
  /// Whether an auth filter gives it.
  bool is_of_caller() const {
    return (kind >= Kind::consumer && kind <= Kind::credential) || kind == Kind::claim;
  }

  bool operator==(const Attribute&) const = default;

  Kind kind = Kind::ip;
  std::string name;
};

/// What requests are told apart by, for balancing and for limiting.
struct Key {
  /// Whether an IPv6 client is its whole address or its /64.
  enum class Ipv6 { address, network };

  static auto format() { return config::non_empty_list(config::Parsed<Attribute>{}); }

  /// A request that lacks a part is keyed by its client's address. The lowest bit says which it was, so the
  /// two never collide.
  Hash128 hash(const Exchange& exchange, Ipv6 ipv6) const;

  /// The hash of a request whose key has this value. Several parts are separated by commas. Throws
  /// config::Invalid.
  Hash128 hash_of_value(std::string_view value, Ipv6 ipv6) const;

  /// The hash of a request that lacks a part.
  static Hash128 hash_of_client(const net::Ip& client, Ipv6 ipv6);
  /// The key's value, for people.
  std::string value(const Exchange& exchange, Ipv6 ipv6) const;

  bool uses(Attribute::Kind kind) const;
  std::string text() const;

  std::vector<Attribute> parts{Attribute{}};
};

}  // namespace tidegate::http
