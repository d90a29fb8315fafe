#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tidegate/discovery/target.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/net/address.hpp"
#include "tidegate/net/tls_context.hpp"

namespace tidegate::discovery {

/// How to reach a Kubernetes API server. Without a URL, it is the pod's own.
struct KubernetesAccess {
  std::optional<http::Url> url;
  net::TlsClientOptions tls;
  std::string token;
  /// Read for each call, since tokens rotate. It wins over `token`.
  std::filesystem::path token_file;
};

struct KubernetesOptions {
  void describe(config::Fields& fields);

  std::optional<config::File> kubeconfig;
  std::string context;
  std::optional<http::Url> url;
  std::string token_file;
  std::optional<net::TlsClientOptions> tls;

  /// What the rest comes to.
  KubernetesAccess access;
};

struct ConsulOptions {
  void describe(config::Fields& fields);

  http::Url url = http::Url::parse("http://127.0.0.1:8500");
  std::string token;
  std::string datacenter;
  std::optional<net::TlsClientOptions> tls;
  /// Half of the connections that Consul allows one address by default.
  std::size_t max_watches = 100;
  Duration refresh = 5s;
};

struct EurekaOptions {
  struct Server {
    struct Format : config::Text {
      static void read(const config::Node& node, config::Reader& reader, Server& server);
      static void dump(config::Dump& json, const Server& server);
    };

    http::Url url;
    /// USER:PASSWORD as the URL had them, or empty text.
    std::string login;
  };

  void describe(config::Fields& fields);

  std::vector<Server> servers;
  Duration refresh = 10s;
  bool use_hostnames = false;
  std::optional<net::TlsClientOptions> tls;
};

struct DnsOptions {
  struct Server : net::HostPort {
    /// Throws config::Invalid.
    static Server parse(std::string_view text);
  };

  void describe(config::Fields& fields);

  /// Empty for the system's.
  std::vector<Server> servers;
};

/// The config's `discovery`.
struct Options {
  void describe(config::Fields& fields);
  bool empty() const { return !kubernetes && !consul && !eureka && !dns && state_file.empty(); }
  /// Reports a use of a registry that has no block here.
  void require(SourceKind kind, const config::Place& use, config::Reader& reader) const;

  std::optional<KubernetesOptions> kubernetes;
  std::optional<ConsulOptions> consul;
  std::optional<EurekaOptions> eureka;
  std::optional<DnsOptions> dns;
  std::string state_file;
  config::Place state_file_place;
};

}  // namespace tidegate::discovery
