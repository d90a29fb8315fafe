#pragma once

#include "annotations.hpp"
#include "routes.hpp"

namespace tidegate::kubernetes {

/// The Ingresses of this gateway's class.
class Ingresses {
 public:
  Ingresses(Sockets& sockets, const RouteServices& services);

  /// Oldest first. One of another class is passed over.
  void add(const Object& object);
  /// Once all are added, since those of one namespace settle together how a host is served.
  void add_routes();

 private:
  struct Ingress {
    const Object* object;
    Annotations annotations;
  };
  struct Path {
    const Ingress* ingress;
    std::string name;
    std::string host;
    /// Null for a default backend.
    const json::value* spec;
    const json::value* backend;
  };
  /// A namespace and a host.
  using Site = std::pair<std::string, std::string>;

  bool is_own(const Object& object) const;
  void claim(const Object& object, bool is_https, Socket::Claim claim);
  void add_certificates(const Object& object);
  void list_paths(const Ingress& ingress);
  void add_route(const Path& path);
  /// Empty text if it is matched without one.
  std::string pattern_of(const Path& path) const;
  json::object match_for(const Path& path) const;
  Action action_for(const Path& path);
  void warn(const Object& object, std::string_view reason, std::string_view message);

  Sockets& sockets_;
  const RouteServices& services_;
  Context& context_;
  const Ancestors ancestors_;
  const std::vector<std::string> addresses_;
  std::deque<Ingress> ingresses_;
  std::vector<Path> paths_;

  std::set<const Socket*> places_;
  std::set<Site> sites_with_regexes_;
  std::set<Site> sites_with_tls_;
};

}  // namespace tidegate::kubernetes
