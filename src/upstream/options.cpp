#include "tidegate/upstream/options.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "tidegate/http/target.hpp"

namespace tidegate::upstream {

using namespace config;

namespace {

using Scheme = EndpointAddress::Scheme;

std::string checked_probe_path(std::string_view text) {
  if (!text.starts_with('/') || std::ranges::any_of(text, [](char c) { return c == ' ' || is_control(c); }))
    throw Invalid("must start with a slash, and hold no space");
  return std::string(text);
}

std::string checked_probe_host(std::string_view text) {
  if (!http::is_authority(text)) throw Invalid("must be a host, with or without a port");
  return std::string(text);
}

void refuse_unless(bool applies, const Fields& fields, std::string_view key, std::string_view owners) {
  if (!applies && fields.has_own(key)) fields.error(key, fmt::format("applies only to {}", owners));
}

/// `balancer: maglev` merges as {type: maglev}.
std::shared_ptr<const Node> with_balancer_spelt_out(const Node& upstream) {
  const auto copy = std::make_shared<Node>(upstream);
  for (Node::Entry& entry : copy->entries) {
    if (entry.key == "balancer" && entry.value->kind == Node::Kind::scalar)
      entry.value = map_of("type", *entry.value);
  }
  return copy;
}

}  // namespace

EndpointAddress EndpointAddress::parse(std::string_view text) {
  if (istarts_with(text, "unix:") && !parse_number<int>(text.substr(5))) {
    const std::string_view path = text.substr(text.substr(5).starts_with("///") ? 7 : 5);
    if (path.empty()) throw Invalid("needs the socket's path, as in unix:/run/app.sock");
    return {Scheme::local, {"localhost"}, std::string(path)};
  }
  EndpointAddress address;
  if (contains(text, "://")) {
    const http::Url url = http::Url::parse(text);
    if (url.target != "/") throw Invalid("cannot have a path; a route's rewrite can add one");
    address = {url.tls ? Scheme::https : Scheme::http, {url.host, url.port}};
  } else {
    address.place = net::HostPort::parse(text);
  }
  if (address.place.host.empty()) throw Invalid("needs a host before the port");
  if (address.place.port == 0) throw Invalid("cannot have port 0");
  return address;
}

std::string EndpointAddress::text() const {
  if (scheme == Scheme::local) return "unix:" + path;
  return (scheme == Scheme::https ? "https://" : scheme == Scheme::http ? "http://" : "") + place.text();
}

void EndpointOptions::describe(Fields& fields) {
  fields.require("address", address, Parsed<EndpointAddress>{},
                 "host:port, http://host:port, https://host or unix:/path.");
  fields.add("weight", weight, Integer{0, 1'000'000}, "Its share of requests. At 0 it gets no new ones.");
  fields.add("zone", zone, Text{}, "Where it runs, as server.zone names it.");
  if (!fields.checking() || address.scheme != Scheme::local) return;
  address.path = fields.reader().resolve(address.path, fields.place("address").at).string();
  if (address.path.size() > net::SocketAddress::max_path)
    fields.error("address",
                 fmt::format("a socket's path has at most {} bytes", net::SocketAddress::max_path));
}

void BalancerOptions::describe(Fields& fields) {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all;
    for (const balance::Kind& each : balance::kinds()) all.push_back(each.name);
    return all;
  }();
  fields.add("type", type, Choice{names}, "How an endpoint is picked.");
  const bool is_ring = kind().name == "consistent_hash";
  if (!fields.dumping() || kind().hashes)
    fields.add("key", key.parts, http::Key::format(), "What a hashing balancer hashes.");
  if (!fields.dumping() || is_ring) {
    fields.add("virtual_nodes", hash_options.virtual_nodes, Integer{1, 100'000},
               "Points on the ring for each unit of weight.");
    fields.add("max_load", hash_options.max_load, Optional{Real{1, 100}},
               "Passes over an endpoint that has this many times its share of the requests in flight.");
    fields.add("set_cookie", set_cookie, Boolean{}, "Gives the key's cookie to a client that lacks it.");
  }
  if (!fields.checking()) return;
  refuse_unless(kind().hashes, fields, "key", "hash, consistent_hash and maglev");
  for (const std::string_view name : {"virtual_nodes", "max_load", "set_cookie"})
    refuse_unless(is_ring, fields, name, "consistent_hash");
  // Defaults may give keys that are for another type.
  if (!kind().hashes) key = {};
  if (!is_ring) {
    hash_options = {};
    set_cookie = false;
  }
  if (key.uses(http::Attribute::Kind::all))
    fields.error("key", "\"all\" would send every request to one endpoint");
  if (set_cookie && (key.parts.size() != 1 || key.parts[0].kind != http::Attribute::Kind::cookie ||
                     !http::is_token(key.parts[0].name)))
    fields.error("set_cookie", "needs a key of the form cookie:NAME");
}

void HealthCheckOptions::describe(Fields& fields) {
  static constexpr std::array<std::string_view, 3> types = {"http", "tcp", "grpc"};
  fields.add("type", type, Choice{types}, "An HTTP GET, a bare connection, or gRPC's health service.");
  if (!fields.dumping() || type == Type::http)
    fields.add("path", path, Checked(checked_probe_path), "What an http check asks for. 2xx and 3xx pass.");
  fields.add("host", host, Checked(checked_probe_host),
             "The probe's Host. By default, the endpoint as it is written.");
  fields.add("service", service, Text{}, "What a grpc check asks about. By default, the whole server.");
  fields.add("port", port, Optional{Integer{1, 65535}}, "By default, the endpoint's.");
  fields.add("interval", interval, Span{}, "Between probes.");
  fields.add("timeout", timeout, Span{}, "For each probe.");
  fields.add("healthy_after", healthy_after, Integer{1, 1000},
             "Passes in a row that bring an endpoint back.");
  fields.add("unhealthy_after", unhealthy_after, Integer{1, 1000},
             "Failures in a row that take an endpoint out.");
  if (!fields.checking()) return;
  refuse_unless(type == Type::http, fields, "path", "type http");
  refuse_unless(type != Type::tcp, fields, "host", "types http and grpc");
  refuse_unless(type == Type::grpc, fields, "service", "type grpc");
  if (type == Type::tcp) host.clear();
  if (type != Type::grpc) service.clear();
  if (service.size() > 120) fields.error("service", "has at most 120 bytes");
}

void EjectionOptions::describe(Fields& fields) {
  fields.add("connect_failures", connect_failures, Integer{1, 1'000'000},
             "Failed connections in a row that eject an endpoint.");
  fields.add("errors", errors, Integer{1, 1'000'000},
             "Resets, timeouts and failure statuses in a row that eject an endpoint.");
  fields.add("duration", duration, Span{}, "The first ejection's length. It doubles on each repeat.");
  fields.add("max_duration", max_duration, Span{}, "The longest ejection.");
  fields.add("max_percent", max_percent, Real{0, 100},
             "The largest share of endpoints that errors may eject.");
  if (!fields.checking() || duration <= max_duration) return;
  if (!fields.has("duration") || (!fields.has_own("duration") && fields.has_own("max_duration"))) {
    duration = max_duration;
  } else if (!fields.has_own("max_duration")) {
    max_duration = duration;
  } else {
    fields.error("max_duration", "is shorter than duration");
  }
}

void PoolOptions::describe(Fields& fields) {
  fields.add("max_idle", max_idle, Integer{0, 1'000'000},
             "Idle connections kept for each endpoint and worker.");
  fields.add("idle_timeout", idle_timeout, Span{}, "How long an idle connection is kept.");
}

bool Options::uses_tls(const EndpointAddress& address) const {
  return address.scheme == Scheme::https || (tls && address.scheme != Scheme::http);
}

void Options::describe_settings(Fields& fields) {
  static constexpr std::array<std::string_view, 2> protocols = {"http1", "http2"};
  fields.allow_extensions();
  fields.add("dns_refresh", dns_refresh, Span{}, "How often names are looked up again.");
  fields.add("protocol", protocol, Choice{protocols}, "What the endpoints speak.");
  fields.add("tls", tls, Optional{Object<net::TlsClientOptions>{}},
             "Uses TLS for each endpoint that does not say http://.");
  fields.add("pool", pool, "Connections that are kept for reuse.");
  fields.add("balancer", balancer, Object<BalancerOptions>{"type"}, "How an endpoint is picked.");
  fields.add("slow_start", slow_start, Or{"off", Span{}},
             "The time over which a new or recovered endpoint gains its weight.");
  fields.add("health_check", health_check, Or{"off", Object<HealthCheckOptions>{}}, "Probes each endpoint.");
  fields.add("ejection", ejection, Or{"off", Object<EjectionOptions>{}},
             "Takes out an endpoint whose requests fail.");
  fields.add("timeouts", timeouts, "How long a call may take.");
  fields.add("retries", retries, Or{"off", Object<Retries>{}}, "When a request is sent again.");
  fields.add("breaker", breaker, Or{"off", Object<resilience::BreakerOptions>{}},
             "Refuses calls while most of them fail.");
  fields.add("bulkhead", bulkhead, Or{"off", Object<resilience::BulkheadOptions>{}},
             "Bounds the calls in flight.");
}

void Options::describe(Fields& fields) {
  fields.require("endpoints", endpoints, List{Object<EndpointOptions>{"address"}},
                 "Where the service runs. Every address of a name is an endpoint.");
  describe_settings(fields);
  if (!fields.checking()) return;
  at = fields.place().at;
  if (endpoints.empty()) fields.warn("endpoints", "is empty, so every call gets a 503 no_healthy_endpoint");
  const auto every_endpoint = [&](const auto& holds) {
    return !endpoints.empty() && std::ranges::all_of(endpoints, holds);
  };
  if (every_endpoint([](const EndpointOptions& each) { return each.weight == 0; }))
    fields.error("endpoints", "every weight is 0, so no request could be served");
  TextSet seen;
  for (const EndpointOptions& each : endpoints) {
    if (!seen.insert(each.address.path + each.address.place.text()).second)
      fields.error("endpoints",
                   fmt::format("{} is listed twice; a weight gives it a larger share", each.address.text()));
  }
  if (fields.has_own("tls") &&
      every_endpoint([&](const EndpointOptions& each) { return !uses_tls(each.address); }))
    fields.error("tls", "has no effect, because every endpoint says http://");
  if (health_check && health_check->type == HealthCheckOptions::Type::grpc && protocol != Protocol::http2)
    fields.error("health_check", "type grpc needs protocol: http2");
  if (breaker && breaker->count_rejections && !bulkhead)
    fields.warn("breaker", "count_rejections has no effect with bulkhead: off");
  if (health_check && health_check->port &&
      every_endpoint([](const EndpointOptions& each) { return !each.address.path.empty(); }))
    fields.warn("health_check", "port has no effect, because every endpoint is a Unix socket");
  if (const std::string problem = policy().contradiction(); !problem.empty())
    fields.warn("timeouts", problem);
}

void Defaults::Format::read(const Node& node, Reader& reader, Defaults& defaults) {
  const std::size_t errors_before = reader.error_count();
  Object<Defaults>{}.read(node, reader, defaults);
  // A fault would be reported again for each upstream.
  if (reader.error_count() == errors_before) defaults.node = with_balancer_spelt_out(node);
}

void Defaults::Applied::read(const Node& node, Reader& reader, std::shared_ptr<Options>& options) const {
  if (!defaults || !defaults->node) return Shared::read(node, reader, options);
  Shared::read(*with_defaults(*with_balancer_spelt_out(node), *defaults->node), reader, options);
}

}  // namespace tidegate::upstream
