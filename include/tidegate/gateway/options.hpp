#pragma once

#include "tidegate/auth/consumers.hpp"
#include "tidegate/base/log.hpp"
#include "tidegate/proxy/route_options.hpp"
#include "tidegate/redis/options.hpp"
#include "tidegate/server/server_options.hpp"

namespace tidegate::gateway {

struct LogOptions {
  void describe(config::Fields& fields);

  log::Level level = log::Level::info;
  /// Empty for "off".
  std::optional<std::string> access = "stdout";
  /// Empty for standard output.
  std::filesystem::path access_file;
};

/// The whole config file.
struct Options {
  void describe(config::Fields& fields);

  std::vector<std::shared_ptr<server::ListenerOptions>> listeners;
  std::optional<server::AdminOptions> admin;
  server::ServerOptions server;
  LogOptions log;
  std::optional<redis::Options> redis;
  config::Named<std::shared_ptr<upstream::Options>> upstreams;
  config::Named<auth::ConsumerOptions> consumers;
  std::vector<filters::Entry> filters;
  std::vector<std::shared_ptr<proxy::RouteOptions>> routes;
  /// Whether the file has the key, if only with an empty list.
  bool has_routes_key = false;

 private:
  void check_listeners(config::Fields& fields) const;
};

/// The config's JSON Schema.
std::string schema();

}  // namespace tidegate::gateway
