#include "tidegate/gateway/certificates.hpp"

#include "tidegate/base/events.hpp"
#include "tidegate/net/revocation_lists.hpp"

namespace tidegate::gateway {

Expiries Expiries::of(const Options& options) {
  Expiries expiries;
  const auto add_server = [&](const std::optional<net::TlsServerOptions>& tls) {
    if (!tls) return;
    for (const auto& certificate : tls->certificates)
      expiries.certificates[certificate.cert.path] = certificate.expires_at;
    if (tls->named) expiries.certificates.insert(tls->named->expiries.begin(), tls->named->expiries.end());
    if (tls->revocations && tls->revocations->expires_at() != INT64_MAX)
      expiries.revocation_lists[tls->crl.value().path] = tls->revocations->expires_at();
  };
  const auto add_client = [&](const std::optional<net::TlsClientOptions>& tls) {
    if (tls && tls->cert) expiries.certificates[tls->cert->path] = tls->expires_at;
  };
  for (const auto& listener : options.listeners) add_server(listener->tls);
  if (options.admin) add_server(options.admin->tls);
  for (const auto& upstream : options.upstreams) add_client(upstream.second->tls);
  if (options.acme) add_client(options.acme->tls);
  if (options.redis) add_client(options.redis->tls);
  if (options.tracing) add_client(options.tracing->tls);
  if (options.discovery.kubernetes) add_client(options.discovery.kubernetes->access.tls);
  if (options.discovery.consul) add_client(options.discovery.consul->tls);
  if (options.discovery.eureka) add_client(options.discovery.eureka->tls);
  return expiries;
}

void record_certificate_changes(const Options& before, const Options& after) {
  const Expiries old = Expiries::of(before);
  const Expiries current = Expiries::of(after);
  for (const auto& [kind, files] : {std::pair{"certificate", &Expiries::certificates},
                                    {"revocation list", &Expiries::revocation_lists}}) {
    for (const auto& [file, time] : current.*files) {
      const auto had = (old.*files).find(file);
      if (had != (old.*files).end() && had->second == time) continue;
      events::record(
          events::Kind::certificate, log::Level::info,
          fmt::format("{} {} is {}, and expires at {}", kind, file,
                      had == (old.*files).end() ? "new" : "replaced", format_timestamp(time * 1'000'000)));
    }
  }
}

}  // namespace tidegate::gateway
