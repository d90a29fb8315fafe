#pragma once

#include "tidegate/acme/options.hpp"
#include "tidegate/auth/consumers.hpp"
#include "tidegate/base/log.hpp"
#include "tidegate/cache/options.hpp"
#include "tidegate/discovery/options.hpp"
#include "tidegate/gateway/cluster_options.hpp"
#include "tidegate/gateway/config_test.hpp"
#include "tidegate/gateway/include_options.hpp"
#include "tidegate/proxy/route_options.hpp"
#include "tidegate/redis/options.hpp"
#include "tidegate/server/server_options.hpp"
#include "tidegate/telemetry/tracing_options.hpp"

namespace tidegate::gateway {

/// As FILE:LINE, or just the name of a cluster's object, which has no lines.
inline std::string place_in(const std::string& file, int line) {
  return line == 0 ? file : file + ":" + std::to_string(line);
}

struct LogOptions {
  void describe(config::Fields& keys);

  log::Level level = log::Level::info;
  /// Empty for "off".
  std::optional<std::string> access = "stdout";
  /// Empty for standard output.
  std::filesystem::path access_file;
  config::Named<std::string> fields;
  std::vector<std::string> mask;
  double sample = 100;
  config::Place place;
};

/// What an included file may hold too.
struct Definitions {
  void describe(config::Fields& fields, const std::optional<upstream::Defaults>& upstream_defaults);
  void append(Definitions&& more);

  config::Named<std::shared_ptr<upstream::Options>> upstreams;
  config::Named<auth::ConsumerOptions> consumers;
  config::Named<std::vector<filters::Entry>> filter_sets;
  std::vector<std::shared_ptr<proxy::RouteOptions>> routes;
  std::vector<ConfigTest> tests;
};

struct DefaultOptions {
  void describe(config::Fields& fields);
  bool empty() const { return !upstream; }

  std::optional<upstream::Defaults> upstream;
};

/// The whole config: the main file, and the definitions of those that it includes.
struct Options : Definitions {
  struct File {
    std::string name;
    /// Whether it has the key, if only with an empty list.
    bool has_routes_key = false;
    /// The position in `include` of what brought it in. The main file has none.
    std::optional<std::size_t> included_by;
    bool is_empty = false;
    bool is_object = false;
  };

  void describe(config::Fields& fields);

  const std::string& file_of(config::Position at) const { return files[at.document].name; }
  std::string place_of(config::Position at) const { return place_in(file_of(at), at.line); }
  /// The file that defines it, or the Service that it is made of.
  std::string source_of(const upstream::Options& upstream, config::Position at) const;
  /// Without a cluster's objects.
  std::span<const File> own_files() const;
  /// Those of the listeners and of the admin listener.
  std::vector<net::TlsServerOptions*> server_tls();
  /// Null for the main file.
  const IncludeOptions* include_of(config::Position at) const;

  std::vector<IncludeOptions> include;
  std::vector<std::shared_ptr<server::ListenerOptions>> listeners;
  std::optional<server::AdminOptions> admin;
  std::optional<acme::Options> acme;
  server::ServerOptions server;
  LogOptions log;
  /// Null without the key.
  std::shared_ptr<telemetry::TracingOptions> tracing;
  std::optional<redis::Options> redis;
  std::optional<cache::StoreOptions> cache;
  discovery::Options discovery;
  std::optional<ClusterOptions> kubernetes;
  DefaultOptions defaults;
  std::vector<filters::Entry> filters;
  std::vector<filters::Entry> filters_after;
  proxy::ErrorReplies errors;
  /// By document. A cluster's objects come after the files.
  std::vector<File> files;
  /// All that are in a `tls.acme`.
  std::set<std::string> acme_names;

 private:
  void check_listeners(config::Fields& fields) const;
  void check_acme(config::Fields& fields);
};

/// The JSON Schema of a main file, or of one that it includes.
std::string schema(bool of_included_file = false);

}  // namespace tidegate::gateway
