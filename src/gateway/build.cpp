#include "build.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "route_builder.hpp"
#include "tidegate/redis/monitor.hpp"

namespace tidegate::gateway {

namespace {

struct RedisLink {
  RedisLink(const redis::Options& options, std::shared_ptr<redis::Membership> membership)
      : client(std::make_shared<redis::Client>(options, std::move(membership))) {}
  std::shared_ptr<void> start_background_task(net::Resolver& resolver) const {
    return std::make_shared<redis::Monitor>(client, resolver);
  }

  std::shared_ptr<redis::Client> client;
};

class Builder {
 public:
  Builder(Snapshot& snapshot, config::Reader& reader)
      : snapshot_(snapshot), options_(snapshot.options), reader_(reader) {}

  void build(const Snapshot* previous) {
    const filters::FilterSets sets(options_.filter_sets, reader_);
    if (reader_.error_count() > 0) return;
    link_redis();
    link_issued_certificates();
    check_state_file();
    for (const auto& [name, options] : options_.upstreams) {
      if (options->discover)
        options_.discovery.require(options->discover->kind, {options->at, "upstreams." + name + ".discover"},
                                   reader_);
    }
    snapshot_.consumers = std::make_shared<auth::Consumers>(options_.consumers, reader_);
    TextSet parameters;
    for (const auto& route : options_.routes) parameters.merge(route->parameters());
    RouteBuilder routes(snapshot_, sets, reader_);
    routes.prepare_top_level(parameters);
    set_telemetry(parameters);
    for (const auto& route : options_.routes) snapshot_.routes.push_back(routes.make_route(route));
    routes.check_across_routes();
    snapshot_.unrouted = routes.make_unrouted();
    routes.finish();
    snapshot_.trusted_proxies = options_.server.trusted_proxies;
    snapshot_.secrets = std::move(reader_.secrets);
    list_secret_texts(previous);
    snapshot_.assumed_values = reader_.missing().values();
    snapshot_.state.seal();
  }

 private:
  /// The gateway replaces that file, whatever it holds.
  void check_state_file() const {
    const discovery::Options& discovery = options_.discovery;
    if (discovery.state_file.empty()) return;
    const auto real_path = [](const std::filesystem::path& path) {
      std::error_code ignored;
      return weakly_canonical(absolute(path, ignored), ignored);
    };
    std::set<std::filesystem::path> others = reader_.inputs().files;
    others.insert(options_.log.access_file);
    for (const auto& [name, upstream] : options_.upstreams) {
      if (upstream->discover && upstream->discover->kind == discovery::SourceKind::file)
        others.insert(upstream->discover->name);
    }
    if (std::ranges::count(others, real_path(discovery.state_file), real_path) > 0)
      reader_.error(discovery.state_file_place, "would be written over a file that the config also uses");
  }

  void list_secret_texts(const Snapshot* previous) {
    // Shorter ones, as in a cookie condition's "1", would be found everywhere.
    constexpr std::size_t min_size_in_config = 4;
    // "prod" from a variable must not blot out "/products".
    constexpr std::size_t min_size_in_traffic = 12;
    snapshot_.secret_texts = {snapshot_.secrets, min_size_in_config};
    TextSet in_traffic = std::move(reader_.substituted_segments);
    std::erase_if(in_traffic,
                  [](const std::string& segment) { return segment.size() < min_size_in_traffic; });
    in_traffic.insert(snapshot_.secrets.begin(), snapshot_.secrets.end());
    const auto texts = std::make_shared<http::SecretTexts>(in_traffic, min_size_in_traffic);
    if (previous != nullptr) texts->inherit(*previous->telemetry_settings.secret_texts);
    snapshot_.telemetry_settings.secret_texts = texts;
  }

  void link_redis() {
    snapshot_.redis_membership = snapshot_.state.keep<redis::Membership>("redis membership");
    if (!options_.redis) return;
    // A new timeout or interval keeps the connections and the leases.
    redis::Options servers = *options_.redis;
    servers.timeout = servers.sync_interval = {};
    const std::string name = fmt::format("redis link {}", hash64(config::to_json(servers)));
    snapshot_.redis =
        snapshot_.state.keep<RedisLink>(name, *options_.redis, snapshot_.redis_membership)->client;
    snapshot_.state.on_commit.emplace_back([&client = *snapshot_.redis, &options = *options_.redis] {
      client.timeout = options.timeout;
      client.sync_interval = options.sync_interval;
    });
  }

  void link_issued_certificates() {
    if (!options_.acme) return;
    snapshot_.issued_certificates = snapshot_.state.keep<net::IssuedCertificates>("issued certificates");
    for (net::TlsServerOptions* tls : snapshot_.options.server_tls())
      tls->issued = snapshot_.issued_certificates;
  }

  void set_telemetry(const TextSet& parameters) {
    telemetry::Settings& settings = snapshot_.telemetry_settings;
    settings.logs_access = options_.log.access.has_value();
    settings.has_admin_listener = options_.admin.has_value();
    if (options_.tracing && !options_.tracing->is_disabled) settings.tracing = options_.tracing;
    settings.masked_parameters = options_.log.mask;
    settings.logged_percent = options_.log.sample;
    for (const auto& [name, text] : options_.log.fields) {
      const http::ValueTemplate value(text, parameters, http::ValueTemplate::Stage::reply);
      value.note_unknown_names(reader_, options_.log.place, name, parameters);
      settings.log_fields.emplace_back(name, value);
    }
  }

  Snapshot& snapshot_;
  const Options& options_;
  config::Reader& reader_;
};

}  // namespace

void build(Snapshot& snapshot, config::Reader& reader, const Snapshot* previous) {
  Builder(snapshot, reader).build(previous);
}

}  // namespace tidegate::gateway
