#include "sockets.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/net/base64.hpp"

namespace tidegate::kubernetes {

namespace {

/// A newer Gateway's listener does not, by merely being there, end the routes of another namespace.
bool isolates(const Socket::Claim& narrow, const Socket::Claim& wide) {
  return narrow.hostname != wide.hostname && host_within(narrow.hostname, wide.hostname) &&
         (narrow.owner->namespace_name == wide.owner->namespace_name ||
          narrow.owner->is_older_than(*wide.owner));
}

std::shared_ptr<net::NamedCertificates> certificates_of(const Socket& socket) {
  auto named = std::make_shared<net::NamedCertificates>();
  // By name: the namespace that claimed it first.
  TextMap<std::string_view> owners;
  const auto add = [&](const std::string& name, const Socket::Claim& claim, const Certificate& certificate) {
    if (owners.try_emplace(name, claim.owner->namespace_name).first->second == claim.owner->namespace_name)
      named->add(name, certificate->certificates.front());
  };
  for (const Socket::Claim& claim : socket.claims) {
    const bool is_ingress = claim.owner->kind == Kind::ingress;
    // Among several certificates for a wildcard, their own names choose.
    const bool goes_by_own_names = claim.hostname.empty() || (claim.hostname.starts_with('*') && !is_ingress);
    for (const Certificate& certificate : claim.certificates) {
      for (const std::string& name :
           goes_by_own_names ? names_in(certificate) : std::span<const std::string>()) {
        if (host_within(name, claim.hostname) && !socket.hides(name, claim)) add(name, claim, certificate);
      }
    }
    if (is_ingress && socket.hides(claim.hostname, {claim.owner})) continue;

    for (const Certificate& certificate : claim.certificates) {
      if (!claim.hostname.empty()) add(claim.hostname, claim, certificate);
    }
  }
  return named;
}

/// For a client that names no host, or an unknown one. Null if there is none.
Certificate default_certificate(const Socket& socket) {
  Certificate first;
  for (const Socket::Claim& claim : socket.claims) {
    if (claim.certificates.empty()) continue;
    if (claim.hostname.empty()) return claim.certificates.front();
    if (!first) first = claim.certificates.front();
  }
  return first;
}

}  // namespace

Certificate load_certificate(Context& context, const Object& from, const ObjectId& secret) {
  const Object* found = context.follow(from, secret);
  if (found == nullptr)
    throw Fault("InvalidCertificateRef",
                fmt::format("there is no {} of type kubernetes.io/tls", secret.title()));
  const auto file = [&](std::string_view key) {
    return config::File{
        secret.title(),
        std::string(without_bom(net::decode_base64(text_at(found->whole, {"data", key})).value_or("")))};
  };
  const auto kept = context.config.state().keep<net::TlsServerOptions>(
      fmt::format("certificate {} {}", secret.key(), found->fingerprint));
  try {
    if (!kept->server) *kept = net::TlsServerOptions::presenting(file("tls.crt"), file("tls.key"));
  } catch (const config::Invalid& invalid) {
    throw Fault("InvalidCertificateRef", invalid.what());
  }
  return kept;
}

std::span<const std::string> names_in(const Certificate& certificate) {
  // Public authorities allow about as many.
  constexpr std::size_t max_names = 256;
  const std::span names(certificate->certificates.front().host_names);
  return names.first(std::min(names.size(), max_names));
}

bool host_within(std::string_view host, std::string_view pattern) {
  return pattern.empty() || (!host.empty() && routing::host_fits(host, pattern));
}

bool Socket::hides(std::string_view host, const Claim& claim) const {
  const auto is_hidden_by = [&](std::string_view hostname) {
    const auto found = by_hostname.find(hostname);
    return found != by_hostname.end() && isolates(*found->second, claim);
  };
  for (std::size_t dot = 0; (dot = host.find('.', dot + 1)) != std::string_view::npos;) {
    if (is_hidden_by(std::string("*").append(host.substr(dot)))) return true;
  }
  return is_hidden_by(host);
}

bool Socket::needs_isolation(const Claim& claim) const {
  return claim.owner->kind == Kind::gateway && !claim.hostname.empty() &&
         std::ranges::any_of(claims, [&](const Claim& other) { return isolates(claim, other); });
}

Socket& Sockets::claim(const std::string& ip, int port, bool is_https, Socket::Claim claim) {
  const int own_port = port + context_.options.port_offset;
  if (own_port > UINT16_MAX)
    throw Fault("PortUnavailable",
                fmt::format("with the gateway's port_offset, the port is {}, which is over 65535", own_port));
  if (claim.owner->kind == Kind::gateway &&
      ++claim_counts_[claim.owner->namespace_name] > max_claims_of_namespace)
    throw Fault("PortUnavailable",
                fmt::format("the namespace has more than {} listeners", max_claims_of_namespace));
  if (claim.owner->kind == Kind::ingress && is_https &&
      ++tls_host_counts_[claim.owner->namespace_name] > max_tls_hosts_of_namespace)
    throw Fault("PortUnavailable", fmt::format("the namespace's Ingresses have more than {} TLS hosts",
                                               max_tls_hosts_of_namespace));
  Socket& socket = socket_at({{ip, static_cast<std::uint16_t>(own_port)}}, is_https, *claim.owner);
  if (socket.is_https != is_https)
    throw Fault("ProtocolConflict", fmt::format("{} already serves {}", socket.options.address.text(),
                                                socket.is_https ? "HTTPS" : "HTTP"));
  if (claim.owner->kind == Kind::ingress && socket.hides(claim.hostname, {claim.owner}))
    throw Fault("HostnameConflict", fmt::format("a Gateway's listener has the host {}", claim.hostname));
  const bool takes_hostname = claim.owner->kind == Kind::gateway && !claim.hostname.empty();
  const auto other = socket.by_hostname.find(claim.hostname);
  if (takes_hostname && other != socket.by_hostname.end() &&
      other->second->owner->namespace_name != claim.owner->namespace_name)
    throw Fault("HostnameConflict",
                fmt::format("an older Gateway of another namespace has {} on this port", claim.hostname));
  const Socket::Claim& made = socket.claims.emplace_back(std::move(claim));
  if (takes_hostname) socket.by_hostname.try_emplace(made.hostname, &made);
  return socket;
}

Socket& Sockets::socket_at(const server::ListenAddress& address, bool is_https, const Object& owner) {
  const gateway::Options& files = context_.files;
  const auto shared = std::ranges::find_if(
      files.listeners, [&](const auto& listener) { return listener->address.overlaps(address); });
  const bool is_shared = shared != files.listeners.end();
  server::ListenerOptions options =
      is_shared ? **shared
                : server::ListenerOptions{.address = address,
                                          .proxy_protocol = context_.options.proxy_protocol,
                                          .place = context_.options.place,
                                          .is_optional = true};
  for (Socket& socket : sockets_) {
    if (socket.options.address == options.address) return socket;
  }
  const auto overlaps = [&](const Socket& socket) {
    return socket.failure.empty() && socket.options.address.overlaps(options.address);
  };
  if (files.admin && files.admin->address.overlaps(options.address))
    throw Fault("PortUnavailable",
                fmt::format("it would listen on {}, which is the admin listener's", address.text()));
  if (std::ranges::any_of(sockets_, overlaps))
    throw Fault("PortUnavailable", fmt::format("{} overlaps an address that is taken", address.text()));
  if (sockets_.size() == max_count)
    throw Fault("PortUnavailable", fmt::format("the gateway listens on {} ports already", max_count));
  if (++socket_counts_[owner.namespace_name] > max_of_namespace)
    throw Fault("PortUnavailable",
                fmt::format("the namespace has opened {} ports already", max_of_namespace));
  options.name = options.name_or_address();
  const auto failure = failures_.find(options.address.text());
  return sockets_.emplace_back(Socket{options, is_shared ? options.tls.has_value() : is_https,
                                      failure != failures_.end() ? failure->second : ""});
}

void Sockets::add_listeners() {
  for (const Socket& socket : sockets_) {
    if (socket.claims.empty()) continue;
    const auto listener = std::make_shared<server::ListenerOptions>(socket.options);
    if (socket.is_https) {
      const std::shared_ptr<net::NamedCertificates> named = certificates_of(socket);
      named->yields = listener->tls.has_value();
      const Certificate by_default = default_certificate(socket);
      if (!listener->tls && !by_default) continue;
      if (!listener->tls) listener->tls = *by_default;
      listener->tls->named = named;
    }
    context_.config.put_listener(listener);
  }
}

}  // namespace tidegate::kubernetes
