#include <algorithm>

#include <fmt/format.h>

#include "tidegate/filters/context.hpp"
#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/redis/monitor.hpp"

namespace tidegate::gateway {

using filters::Filter;

namespace {

struct RedisLink {
  RedisLink(const redis::Options& options, std::shared_ptr<redis::Membership> membership)
      : client(std::make_shared<redis::Client>(options, std::move(membership))) {}
  std::shared_ptr<void> start_background_task(net::Resolver& resolver) const {
    return std::make_shared<redis::Monitor>(client, resolver);
  }

  std::shared_ptr<redis::Client> client;
};

/// Makes the rest of a snapshot from its options, and reports what only shows when they are put together.
class Builder {
 public:
  Builder(Snapshot& snapshot, config::Reader& reader)
      : snapshot_(snapshot), options_(snapshot.options), reader_(reader), context_{reader, snapshot.state} {}

  void build() {
    link_redis();
    for (const auto& [name, options] : options_.upstreams) {
      snapshot_.upstreams[name] = snapshot_.state.keep<upstream::Upstream>("upstream " + name, name);
      upstream_options_[name] = options.get();
    }
    context_.consumers = std::make_shared<auth::Consumers>(options_.consumers, reader_);
    context_.upstream_client = [this](const std::string& name) { return upstream_client(name, {}); };
    for (const auto& route : options_.routes) add_parameters(*route);
    prepare(options_.filters);
    for (const auto& route : options_.routes) snapshot_.routes.push_back(make_route(route));
    make_router();
    snapshot_.unrouted = make_unrouted();
    snapshot_.trusted_proxies = options_.server.trusted_proxies;
    snapshot_.telemetry_settings.logs_access = options_.log.access.has_value();
    snapshot_.telemetry_settings.keeps_percentiles = options_.admin.has_value();
    snapshot_.limits = std::move(context_.limits);
    snapshot_.telemetry_settings.secret_parameters = std::move(context_.secret_parameters);
    snapshot_.secrets = std::move(reader_.secrets);
    snapshot_.state.seal();
  }

 private:
  void link_redis() {
    snapshot_.redis_membership = snapshot_.state.keep<redis::Membership>("redis membership");
    if (!options_.redis) return;
    // A new timeout or interval keeps the connections and the leases.
    redis::Options servers = *options_.redis;
    servers.timeout = servers.sync_interval = {};
    const std::string name = fmt::format("redis link {}", hash64(config::to_json(servers)));
    context_.redis = snapshot_.redis =
        snapshot_.state.keep<RedisLink>(name, *options_.redis, snapshot_.redis_membership)->client;
    snapshot_.state.on_commit.emplace_back([&client = *snapshot_.redis, &options = *options_.redis] {
      client.timeout = options.timeout;
      client.sync_interval = options.sync_interval;
    });
  }

  upstream::UpstreamClient upstream_client(const std::string& name,
                                           const upstream::Overrides& overrides) const {
    return {snapshot_.upstreams.at(name), upstream_options_.at(name)->policy(overrides)};
  }

  void add_parameters(const proxy::RouteOptions& route) {
    for (std::string& name : route.match.parameter_names()) context_.parameters.insert(std::move(name));
  }

  void prepare(const std::vector<filters::Entry>& entries) {
    context_.unnamed_limits = 0;
    for (const filters::Entry& entry : entries) {
      context_.place = entry.place;
      entry.filter->prepare(context_);
    }
  }

  std::shared_ptr<const proxy::Route> make_route(const std::shared_ptr<proxy::RouteOptions>& options) {
    auto route = std::make_shared<proxy::Route>(
        proxy::Route{options, snapshot_.state.keep<telemetry::RouteStats>("route " + options->name)});
    context_.route = options->name;
    context_.parameters.clear();
    add_parameters(*options);
    route->has_parameters = !context_.parameters.empty();
    prepare(options->filters);
    route->layers = make_layers(*options);
    route->listed_count = route->layers.size();
    if (options->fallback) {
      const std::shared_ptr<Filter> fallback = filters::make_fallback(*options->fallback);
      fallback->prepare(context_);
      route->layers.push_back({"fallback", fallback});
    }
    std::uint64_t weight_so_far = 0;
    for (const auto& [name, weight] : options->upstreams()) {
      route->destinations.push_back({upstream_client(name, options->overrides), weight_so_far += weight});
      const std::string contradiction = route->destinations.back().upstream_client.policy.contradiction();
      if (options->overrides.timeouts && !contradiction.empty()) reader_.warn(options->place, contradiction);
    }
    if (!route->destinations.empty())
      route->wait_limit = route->destinations.front().upstream_client.policy.response;
    return route;
  }

  std::shared_ptr<const proxy::Route> make_unrouted() const {
    auto route = std::make_shared<proxy::Route>(
        proxy::Route{nullptr, snapshot_.state.keep<telemetry::RouteStats>("no route")});
    for (const filters::Entry& entry : options_.filters) {
      if (entry.filter->is_outermost()) add_layer(route->layers, entry);
    }
    return route;
  }

  static void add_layer(std::vector<proxy::Layer>& layers, const filters::Entry& entry) {
    if (!entry.filter->is_outermost()) return layers.push_back({entry.type, entry.filter});
    std::erase_if(layers, [&](const proxy::Layer& layer) { return layer.type == entry.type; });
    layers.insert(layers.begin(), {entry.type, entry.filter});
  }

  std::vector<proxy::Layer> make_layers(const proxy::RouteOptions& route) const {
    const auto goes_by = [](const filters::Entry& entry, std::string_view name) {
      return iequals(entry.type, name) || entry.filter->name() == name;
    };
    for (const std::string& name : route.skip_filters) {
      if (std::ranges::any_of(options_.filters, [&](const auto& entry) { return goes_by(entry, name); }))
        continue;
      std::vector<std::string_view> known;
      for (const filters::Entry& entry : options_.filters)
        known.insert(known.end(), {entry.type, entry.filter->name()});
      std::ranges::sort(known);
      known.erase(std::unique(known.begin(), known.end()), known.end());
      std::erase(known, "");
      reader_.error({route.place.at, route.place.path + ".skip_filters"},
                    fmt::format("no top-level filter is named \"{}\"{}", name, config::suggest(name, known)));
    }

    std::vector<proxy::Layer> layers;
    Filter::Identity known = Filter::Identity::none;
    const auto add = [&](const filters::Entry& entry) {
      if (entry.filter->required_identity() > known)
        reader_.error(entry.place,
                      fmt::format("its {} before it on route \"{}\"",
                                  entry.filter->required_identity() == Filter::Identity::claims
                                      ? "claim key needs a jwt filter"
                                      : "consumer key needs an auth filter (api_key, basic_auth or jwt)",
                                  route.name));
      known = std::max(known, entry.filter->provided_identity());
      add_layer(layers, entry);
    };
    for (const filters::Entry& entry : options_.filters) {
      if (std::ranges::none_of(route.skip_filters,
                               [&](const std::string& name) { return goes_by(entry, name); }))
        add(entry);
    }
    std::ranges::for_each(route.filters, add);
    for (const auto& [name, weight] : route.upstreams()) {
      if (Filter::needed_for(upstream_options_.at(name)->balancer.key) > known)
        reader_.warn(route.place, fmt::format("no auth filter gives the key that upstream \"{}\" balances "
                                              "by, so it hashes the client's address",
                                              name));
    }
    return layers;
  }

  void make_router() {
    std::vector<routing::Router::Entry> entries;
    for (const auto& route : snapshot_.routes)
      entries.push_back({&route->options->match, route->preflight_filter() != nullptr});
    snapshot_.router = std::make_unique<routing::Router>(std::move(entries));
    for (const auto& [hidden, winner] : snapshot_.router->shadowed())
      reader_.warn(options_.routes[hidden]->place,
                   fmt::format(R"(route "{}" can never match: "{}" takes all its requests)",
                               options_.routes[hidden]->name, options_.routes[winner]->name));
  }

  Snapshot& snapshot_;
  const Options& options_;
  config::Reader& reader_;
  filters::Context context_;
  TextMap<const upstream::Options*> upstream_options_;
};

}  // namespace

Loaded load(const std::filesystem::path& file, const Snapshot* previous) {
  config::Reader reader(file);
  auto snapshot = std::make_shared<Snapshot>();
  if (previous != nullptr) snapshot->state = runtime::StateStore(previous->state.items());
  if (const auto root = reader.parse()) {
    reader.within("", root->at, [&] { config::Object<Options>{}.read(*root, reader, snapshot->options); });
    reader.check_references();
  }
  if (reader.error_count() == 0) {
    reader.warn_of_unused("upstream");
    Builder(*snapshot, reader).build();
  }
  return {reader.error_count() == 0 ? snapshot : nullptr, reader.errors(), reader.warnings(), reader.notes(),
          reader.files()};
}

}  // namespace tidegate::gateway
