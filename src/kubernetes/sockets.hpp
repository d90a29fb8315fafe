#pragma once

#include <deque>

#include "context.hpp"

namespace tidegate::kubernetes {

/// One Secret's.
using Certificate = std::shared_ptr<const net::TlsServerOptions>;

/// Throws Fault.
Certificate load_certificate(Context& context, const Object& from, const ObjectId& secret);

/// Its first host names.
std::span<const std::string> names_in(const Certificate& certificate);

/// Whether every name of `host` is one of `pattern`. Either may be a wildcard, or empty text for all names.
bool host_within(std::string_view host, std::string_view pattern);

/// An address and port, at which the listeners of any number of Gateways and Ingresses are merged.
struct Socket {
  struct Claim {
    const Object* owner;
    /// Empty for all.
    std::string hostname;
    /// A listener that lacks its certificate still keeps its host from other routes.
    std::vector<Certificate> certificates;
  };

  /// Whether a listener with a narrower host name keeps `host` from the routes of this claim.
  bool hides(std::string_view host, const Claim& claim) const;
  /// Whether requests that none of its routes takes could fall to another's.
  bool needs_isolation(const Claim& claim) const;

  server::ListenerOptions options;
  bool is_https;
  /// Why it could not be bound, or empty text.
  std::string failure;
  /// Oldest first. An Ingress's are only for its certificates.
  std::deque<Claim> claims = {};
  /// The oldest of the Gateways' claims to each.
  TextMap<const Claim*> by_hostname = {};
};

class Sockets {
 public:
  static constexpr std::size_t max_count = 256;
  static constexpr std::size_t max_of_namespace = 64;
  /// Of Gateways' listeners, at each of their addresses.
  static constexpr std::size_t max_claims_of_namespace = 1024;
  static constexpr std::size_t max_tls_hosts_of_namespace = 10'000;

  Sockets(Context& context, const server::BindFailures& failures) : context_(context), failures_(failures) {}

  /// Objects come oldest first. `port` is as they give it. Throws Fault.
  Socket& claim(const std::string& ip, int port, bool is_https, Socket::Claim claim);
  const std::deque<Socket>& all() const { return sockets_; }
  /// Once all claims are made.
  void add_listeners();

 private:
  Socket& socket_at(const server::ListenAddress& address, bool is_https, const Object& owner);

  Context& context_;
  const server::BindFailures& failures_;
  std::deque<Socket> sockets_;
  /// By namespace.
  TextMap<std::size_t> socket_counts_;
  TextMap<std::size_t> claim_counts_;
  TextMap<std::size_t> tls_host_counts_;
};

}  // namespace tidegate::kubernetes
