#include "tidegate/discovery/options.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "kubeconfig.hpp"
#include "tidegate/http/headers.hpp"

namespace tidegate::discovery {

using namespace config;

namespace {

void describe_tls(Fields& fields, std::optional<net::TlsClientOptions>& tls) {
  fields.add("tls", tls, Optional{Object<net::TlsClientOptions>{}}, "For an https:// URL.");
}

void check_url(const Fields& fields, std::string_view key, const http::Url& url) {
  if (contains(url.target, "?")) fields.error(key, "cannot have a query");
}

void refuse_idle_tls(const Fields& fields, std::string_view url_key, bool uses_tls) {
  if (fields.has("tls") && !uses_tls && !fields.is_assumed(url_key))
    fields.error("tls", "has no effect without an https:// URL");
}

}  // namespace

void KubernetesOptions::describe(Fields& fields) {
  fields.add("kubeconfig", kubeconfig, Optional{FileFormat{}},
             "A kubeconfig file. Without this or url, the pod's own account is used.");
  fields.add("context", context, Text{}, "In the kubeconfig. By default, its current-context.");
  fields.add("url", url, Optional{Parsed<http::Url>{}}, "The API server.");
  fields.add("token_file", token_file, Text{},
             "With url: a file that holds a bearer token. It may be replaced at any time.");
  describe_tls(fields, tls);
  if (!fields.checking()) return;
  fields.at_most_one_of({"kubeconfig", "url"});
  for (const auto& [key, needed] :
       {std::pair("context", "kubeconfig"), {"token_file", "url"}, {"tls", "url"}}) {
    if (fields.has(key) && !fields.has(needed)) fields.error(key, fmt::format("needs \"{}\"", needed));
  }
  const Position at = fields.place().at;
  if (url) {
    check_url(fields, "url", *url);
    refuse_idle_tls(fields, "url", url->tls);
    access = {url, tls.value_or(net::TlsClientOptions{})};
    if (!token_file.empty()) access.token_file = fields.reader().resolve(token_file, at);
  }
  if (!kubeconfig || kubeconfig->missing || fields.is_assumed("context")) return;
  try {
    access = read_kubeconfig(*kubeconfig, context, fields.reader(), at);
  } catch (const Invalid& invalid) {
    fields.error("kubeconfig", invalid.what());
  }
}

void ConsulOptions::describe(Fields& fields) {
  fields.add("url", url, Parsed<http::Url>{}, "An agent's HTTP API.");
  fields.add("token", token, Secret{{true}}, "An ACL token.");
  fields.add("datacenter", datacenter, Text{}, "By default, the agent's.");
  describe_tls(fields, tls);
  fields.add("max_watches", max_watches, Integer{0, 100'000},
             "How many services get a blocking query, and so a connection, of their own.");
  fields.add("refresh", refresh, Span{}, "How often the services beyond max_watches are asked for.");
  if (!fields.checking()) return;
  check_url(fields, "url", url);
  refuse_idle_tls(fields, "url", url.tls);
  if (http::without_final_slash(url.target).ends_with("/v1"))
    fields.error("url", "is the agent's own address; leave out /v1");
  if (std::ranges::any_of(token, is_control)) fields.error("token", "cannot hold control characters");
}

void EurekaOptions::Server::Format::read(const Node& node, Reader& reader, Server& server) {
  std::string text(trim(reader.text(node)));
  const std::size_t start = text.find("://");
  // People write a password as it is, with a slash or an at sign in it.
  if (const std::size_t end = text.rfind('@'); start < end && end != std::string::npos) {
    server.login = text.substr(start + 3, end - start - 3);
    text.erase(start + 3, server.login.size() + 1);
  }
  server.url = http::Url::parse(text);
}

void EurekaOptions::Server::Format::dump(Dump& json, const Server& server) {
  std::string text = server.url.text();
  if (!server.login.empty())
    text.insert(text.find("://") + 3, (json.hides_secrets() ? "<hidden>" : server.login) + "@");
  json.value(text);
}

void EurekaOptions::describe(Fields& fields) {
  fields.require(
      "urls", servers, non_empty_list(Server::Format{}),
      "The servers, as in http://user:password@eureka:8761/eureka. The next is asked when one fails.");
  fields.add("refresh", refresh, Span{}, "How often the registry is fetched.");
  fields.add("use_hostnames", use_hostnames, Boolean{},
             "Resolves each instance's hostName, and ignores its ipAddr.");
  describe_tls(fields, tls);
  if (!fields.checking()) return;
  for (const Server& server : servers) {
    check_url(fields, "urls", server.url);
    if (contains(server.url.target, ","))
      fields.error("urls", "takes a list, as in [URL, URL], and not text with commas");
  }
  refuse_idle_tls(fields, "urls",
                  std::ranges::any_of(servers, [](const Server& server) { return server.url.tls; }));
}

DnsOptions::Server DnsOptions::Server::parse(std::string_view text) {
  constexpr std::uint16_t dns_port = 53;
  Server server{net::Ip::from(text) ? net::HostPort{std::string(text), dns_port}
                                    : net::HostPort::parse(text, dns_port)};
  if (!net::Ip::from(server.host) || server.port == 0)
    throw Invalid("takes an IP address, with or without a port");
  return server;
}

void DnsOptions::describe(Fields& fields) {
  fields.add("servers", servers, List{Parsed<Server>{}},
             "Name servers for SRV records and for endpoints' names, in place of the system's.");
}

void Options::describe(Fields& fields) {
  fields.add("kubernetes", kubernetes, Optional{Object<KubernetesOptions>{}},
             "An API server. {} stands for the pod's own.");
  fields.add("consul", consul, Optional{Object<ConsulOptions>{}}, "A Consul agent.");
  fields.add("eureka", eureka, Optional{Object<EurekaOptions>{}}, "Eureka servers.");
  fields.add("dns", dns, Optional{Object<DnsOptions>{}}, "Name servers.");
  fields.add("state_file", state_file, Text{},
             "Where the last answers are kept, for a start while a registry is down.");
  if (!fields.checking() || state_file.empty()) return;
  state_file_place = fields.place("state_file");
  state_file = fields.reader().resolve(state_file, state_file_place.at).string();
}

void Options::require(SourceKind kind, const Place& use, Reader& reader) const {
  if ((kind == SourceKind::kubernetes && !kubernetes) || (kind == SourceKind::consul && !consul) ||
      (kind == SourceKind::eureka && !eureka))
    reader.error(
        use, fmt::format("needs discovery.{} in the main file, as in discovery: {{{}: {}}}", name_of(kind),
                         name_of(kind), kind == SourceKind::eureka ? "{urls: [URL]}" : "{}"));
}

}  // namespace tidegate::discovery
