#include "tidegate/proxy/forwarding.hpp"

#include <algorithm>

namespace tidegate::proxy {

using http::Field;

namespace {

/// Some proxies add the port.
std::optional<net::Ip> address_in(std::string_view entry) {
  if (entry.starts_with('[')) return net::Ip::from(entry.substr(1, entry.find(']') - 1));
  return net::Ip::from(std::ranges::count(entry, ':') == 1 ? take_until(entry, ':') : entry);
}

void follow_chain(http::Exchange& exchange, std::string_view chain,
                  std::span<const net::Cidr> trusted_proxies) {
  http::RequestInfo& info = exchange.info;
  while (!chain.empty() && net::any_contains(trusted_proxies, info.client)) {
    const std::size_t comma = chain.rfind(',');
    const std::optional<net::Ip> entry = address_in(trim(chain.substr(comma + 1)));
    if (!entry) break;
    info.client = *entry;
    chain = chain.substr(0, comma == std::string_view::npos ? 0 : comma);
  }
  if (info.client != info.peer) info.client_text = exchange.keep(info.client.text());
}

}  // namespace

void identify_client(http::Exchange& exchange, std::span<const net::Cidr> trusted_proxies) {
  constexpr std::uint32_t forwarded = http::set_of(Field::x_forwarded_for, Field::x_forwarded_proto,
                                                   Field::x_forwarded_host, Field::forwarded_other);
  http::Headers& headers = exchange.request.headers;
  const http::RequestInfo& info = exchange.info;
  std::string_view chain;
  if (headers.has_any(forwarded)) {
    const bool trusted = net::any_contains(trusted_proxies, info.peer);
    if (trusted) chain = headers.joined("X-Forwarded-For").value_or("");
    follow_chain(exchange, chain, trusted_proxies);
    headers.remove_any(trusted ? http::set_of(Field::x_forwarded_for) : forwarded);
  }
  headers.add_borrowed(Field::x_forwarded_for, "X-Forwarded-For",
                       chain.empty() ? info.peer_text : headers.text.join({chain, ", ", info.peer_text}));
  if (!headers.has(Field::x_forwarded_proto))
    headers.add_borrowed(Field::x_forwarded_proto, "X-Forwarded-Proto", info.tls ? "https" : "http");
  if (!headers.has(Field::x_forwarded_host) && !exchange.request.host.empty())
    headers.add_borrowed(Field::x_forwarded_host, "X-Forwarded-Host", exchange.request.host);

  const std::string_view id = exchange.request_id();
  if (!headers.has(Field::x_request_id)) {
    headers.add_borrowed(Field::x_request_id, "X-Request-Id", id);
  } else {
    headers.set_borrowed("X-Request-Id", id);
  }
}

bool apply_max_forwards(http::Exchange& exchange) {
  http::Request& request = exchange.request;
  if (request.method != "OPTIONS" && request.method != "TRACE") return true;
  const auto hops = parse_number<std::uint64_t>(request.headers.find("Max-Forwards").value_or(""));
  if (!hops) return true;
  if (*hops > 0) {
    request.headers.set("Max-Forwards", std::to_string(*hops - 1));
    return true;
  }
  // An echo of the request would show what filters have added for the backend.
  exchange.reply(request.method == "TRACE" ? 501 : 200);
  return false;
}

}  // namespace tidegate::proxy
