#include "tidegate/server/server_options.hpp"

#include "tidegate/base/hash.hpp"

namespace tidegate::server {

ListenAddress ListenAddress::parse(std::string_view text) {
  ListenAddress address{net::HostPort::parse(text)};
  if (address.host == "localhost") address.host = "127.0.0.1";
  if (!address.host.empty() && !net::Ip::from(address.host))
    throw config::Invalid(fmt::format("\"{}\" needs an IP address, or none for all, as in :8080", text));
  return address;
}

bool ListenAddress::is_loopback() const {
  const auto ip = net::Ip::from(host);
  return ip && ip->is_loopback();
}

bool ListenAddress::overlaps(const ListenAddress& other) const {
  const auto covers = [](const std::string& wide, const std::string& narrow) {
    return wide.empty() || wide == narrow || wide == (contains(narrow, ":") ? "::" : "0.0.0.0");
  };
  return port != 0 && port == other.port && (covers(host, other.host) || covers(other.host, host));
}

void ListenerOptions::describe(config::Fields& fields) {
  using namespace config;
  fields.require("address", address, Parsed<ListenAddress>{},
                 "IP:PORT, [IPv6]:PORT, or :PORT for every address.");
  fields.add("name", name, Name("listener"), "For match.listeners and the access log.");
  fields.add("proxy_protocol", proxy_protocol, Boolean{},
             "Connections start with a PROXY header, and come from server.trusted_proxies.");
  fields.add("allow_half_close", allow_half_close, Boolean{},
             "A client that closes its sending side still gets its reply.");
  fields.add("tls", tls, Optional{Object<net::TlsServerOptions>{}},
             "Without it, plain HTTP/1.1 and HTTP/2 with prior knowledge.");
  if (fields.checking()) place = fields.place();
}

void AdminOptions::describe(config::Fields& fields) {
  fields.require("address", address, config::Parsed<ListenAddress>{},
                 "Where metrics, status and the dashboard are served.");
  fields.add("token", token, config::Secret{},
             "The bearer token for all but /metrics, /healthz and /readyz.");
  http::note_if_unsendable(fields, "token", token);
  fields.add(
      "tls", tls, config::Optional{config::Object<net::TlsServerOptions>{}},
      "Without it, plain HTTP. Where there is no token, a verified client certificate stands for one.");
}

std::uint64_t AdminOptions::trust_fingerprint() const {
  return tls ? hash64(tls->client_ca ? tls->client_ca->content : "", tls->demands_certificate() ? 1 : 2) : 0;
}

void MaxMemory::Format::read(const config::Node& node, config::Reader& reader, MaxMemory& value) {
  value.is_auto = config::is_word(node, reader, "auto");
  if (!value.is_auto) config::Or{"off", config::Size{32 * 1024 * 1024}}.read(node, reader, value.bytes);
}

void MaxMemory::Format::schema(JsonWriter& json) {
  using SizeOrOff = config::Or<config::Size>;
  config::Or<SizeOrOff>{"auto", {"off", {}}}.schema(json);
}

void MaxMemory::Format::dump(config::Dump& json, const MaxMemory& value) {
  config::Or<config::Size>{value.is_auto ? "auto" : "off", config::Size{}}.dump(json, value.bytes);
}

void ServerOptions::describe(config::Fields& fields) {
  using namespace config;
  fields.add("workers", workers, Or{"auto", Integer{1, 1024}},
             "Threads that serve. auto is the CPUs that the process may use.");
  fields.add("zone", zone, Text{}, "Endpoints in this zone are preferred.");
  fields.add("trusted_proxies", trusted_proxies, List{Parsed<net::Cidr>{}},
             "Peers whose forwarded headers and PROXY headers are believed.");
  fields.add("watch_config", watch_config, Boolean{},
             "Reloads when the config, or a file that it reads, changes.");
  fields.add("max_connections", max_connections, Or{"auto", Integer{1, 100'000'000}},
             "Client connections. auto is half the limit on descriptors.");
  fields.add("max_memory", max_memory, MaxMemory::Format{},
             "The most that the process holds. auto follows the limit of its cgroup or its address space.");
  fields.add("max_header_size", http.max_header_size, Size{1024, 1024 * 1024},
             "The largest head of a request or a reply.");
  fields.add("header_timeout", http.header_timeout, Span{},
             "How long a handshake or a request's head may take.");
  fields.add("idle_timeout", http.idle_timeout, Span{},
             "How long a client's connection may wait for its next request.");
  fields.add("drain_delay", drain_delay, Span{0s},
             "How long to keep serving after SIGTERM, with /readyz at 503.");
  fields.add("drain_timeout", drain_timeout, Span{0s}, "How long requests then get to finish.");
  // `tidegate upgrade` waits for 80 s.
  fields.add("upgrade_timeout", upgrade_timeout, Span{100ms, 75s},
             "How long the new process of an upgrade gets to start serving.");
  constexpr Size lua_size{1024 * 1024, std::uint64_t{1} << 36};
  fields.add("lua_memory", lua_memory, lua_size, "The most that the scripts of one worker may hold.");
  fields.add("lua_shared", lua_shared, lua_size, "The most that tidegate.shared holds, for all workers.");
}

}  // namespace tidegate::server
