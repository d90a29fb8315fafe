#pragma once

#include "sockets.hpp"

namespace tidegate::kubernetes {

struct Listener {
  /// A socket, and this listener's claim on it.
  struct Place {
    const Socket* socket;
    const Socket::Claim* claim;
  };

  const json::value* spec = nullptr;
  std::string_view name;
  std::string hostname;
  int port = 0;
  std::set<Kind> route_kinds;
  /// Empty if it is not served.
  std::vector<Place> places;
  std::optional<Fault> refusal;
  std::optional<Fault> unresolved;
  int attached_routes = 0;
};

struct Gateway {
  const Object* object;
  /// Of `spec.addresses`.
  std::vector<std::string> addresses;
  std::vector<Listener> listeners;
  std::optional<Fault> refusal;
};

/// The GatewayClasses and Gateways that are this gateway's.
class Gateways {
 public:
  Gateways(Context& context, Sockets& sockets);

  /// Oldest first. One of another class is passed over.
  void add(const Object& object);
  /// Null unless it was added.
  Gateway* find(const ObjectId& id);
  bool allows(const Gateway& gateway, const Listener& listener, const Object& route);
  /// Once all routes are attached.
  void write_statuses();

 private:
  void add_class(const Object& object);
  void add_listener(Gateway& gateway, Listener& listener);
  std::vector<Certificate> certificates_of(const Gateway& gateway, Listener& listener);
  std::string why_unreachable(const Gateway& gateway);
  void write_status(const Gateway& gateway, const std::vector<std::string>& published);

  Context& context_;
  Sockets& sockets_;
  /// By name: whether it is accepted.
  TextMap<bool> classes_;
  std::map<ObjectId, Gateway> gateways_;
};

}  // namespace tidegate::kubernetes
