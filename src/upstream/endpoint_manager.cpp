#include "tidegate/upstream/endpoint_manager.hpp"

#include <algorithm>

#include "probe.hpp"
#include "tidegate/base/log.hpp"

namespace tidegate::upstream {

struct EndpointManager::ManagedEndpoint {
  std::shared_ptr<Endpoint> endpoint = std::make_shared<Endpoint>();
  std::shared_ptr<const EndpointConnector> connector;
  /// What the connector was made from.
  std::string connector_key;
  std::optional<net::Ip> ip;
  std::unique_ptr<Probe> probe;
};

EndpointManager::EndpointManager(std::shared_ptr<Upstream> upstream, net::Resolver& resolver)
    : upstream_(std::move(upstream)), resolver_(resolver) {}

EndpointManager::~EndpointManager() {
  upstream_->retire();
}

void EndpointManager::configure(std::shared_ptr<const Options> options, ServerSettings server) {
  options_ = std::move(options);
  server_ = std::move(server);
  upstream_->breaker.configure(options_->breaker, net::now());
  upstream_->bulkhead.configure(options_->bulkhead);
  const std::size_t threads = options_->bulkhead ? options_->bulkhead->threads : 0;
  if (threads != (threads_ ? threads_->workers.size() : 0)) {
    try {
      threads_ = threads > 0 ? ThreadPool::start(upstream_->name, threads) : nullptr;
    } catch (const std::system_error& error) {
      log::error("upstream {}: cannot start {} threads, so its calls run where they did: {}", upstream_->name,
                 threads, error.what());
    }
  }
  follow_names();
  rebuild_settings();
}

void EndpointManager::follow_names() {
  std::erase_if(drained_names_, [&](const std::string& name) {
    return std::ranges::none_of(options_->endpoints, [&](const EndpointOptions& written) {
      return written.address.place.text() == name;
    });
  });
  decltype(names_) names;
  for (const EndpointOptions& written : options_->endpoints) {
    const std::string& host = written.address.place.host;
    if (!written.address.is_name() || names.contains(host)) continue;
    if (names.insert(names_.extract(host)).inserted) {
      names[host]->set_refresh(options_->dns_refresh);
    } else {
      names[host] = std::make_unique<net::NameWatch>(resolver_, host, options_->dns_refresh,
                                                     [this] { rebuild_.wake_next_turn(); });
    }
  }
  names_ = std::move(names);
}

void EndpointManager::rebuild_settings() {
  auto settings = std::make_shared<UpstreamSettings>();
  settings->options = options_;
  settings->pool_settings = options_->pool;
  settings->pool_settings.max_header_size = server_.max_header_size;
  settings->failure_statuses = options_->breaker.value_or(resilience::BreakerOptions{}).failure_statuses;
  settings->hashes = options_->balancer.kind().hashes;
  settings->watches_load = options_->balancer.kind().watches_load || options_->balancer.hash_options.max_load;

  TextMap<std::unique_ptr<ManagedEndpoint>> listed;
  for (const EndpointOptions& written : options_->endpoints) {
    if (!written.address.is_name()) {
      list(written, net::Ip::from(written.address.place.host), *settings, listed);
      continue;
    }
    const net::NameWatch& name = *names_.at(written.address.place.host);
    settings->resolving |= !name.looked_up();
    for (const net::Ip& ip : name.addresses()) list(written, ip, *settings, listed);
  }
  endpoints_ = std::move(listed);

  std::vector<Health::ListedEndpoint> listings;
  for (const UpstreamSettings::Entry& entry : settings->entries) {
    const bool is_near = server_.zone.empty() || entry.written->zone == server_.zone;
    const Health::ListedEndpoint& listing = listings.emplace_back(Health::ListedEndpoint{
        entry.endpoint, entry.written->weight, is_near ? Health::local_zone : Health::other_zones});
    if (listing.weight > 0)
      settings->groups[listing.group].members.push_back({entry.endpoint.get(), listing.weight});
    settings->groups[listing.group].weight += listing.weight;
  }
  make_balancers(*settings);
  upstream_->health.configure(std::move(listings), *options_, net::now());

  for (const auto& [id, kept] : endpoints_) {
    if (!options_->health_check) {
      kept->probe.reset();
      continue;
    }
    http::Destination destination = kept->connector->destination;
    if (options_->health_check->port && kept->ip)
      destination.address = {*kept->ip, *options_->health_check->port};
    if (!kept->probe) kept->probe = std::make_unique<Probe>(upstream_->health, kept->endpoint);
    kept->probe->configure(options_, std::move(destination));
  }
  upstream_->publish(std::move(settings));
}

void EndpointManager::list(const EndpointOptions& written, const std::optional<net::Ip>& ip,
                           UpstreamSettings& settings, TextMap<std::unique_ptr<ManagedEndpoint>>& listed) {
  const EndpointAddress& address = written.address;
  const std::string id = ip ? net::HostPort{ip->text(), address.place.port}.text() : address.text();
  if (listed.contains(id)) return;
  if (!listed.insert(endpoints_.extract(id)).inserted) {
    listed[id] = std::make_unique<ManagedEndpoint>();
    listed[id]->endpoint->id = id;
    listed[id]->endpoint->drained = address.is_name() && drained_names_.contains(address.place.text());
    listed[id]->ip = ip;
  }
  ManagedEndpoint& kept = *listed[id];
  const bool tls = options_->uses_tls(address);
  const net::TlsClientOptions tls_options = tls && options_->tls ? *options_->tls : net::TlsClientOptions{};
  std::string connector_key =
      fmt::format("{} {} {} {}", address.place.host, tls ? tls_options.fingerprint() | 1 : 0,
                  static_cast<int>(options_->protocol), fmt::ptr(threads_.get()));
  if (connector_key != kept.connector_key) {
    kept.connector_key = std::move(connector_key);
    std::string authority = ip ? address.place.text() : address.place.host;
    if (ip && address.place.port == (tls ? 443 : 80)) authority.resize(authority.rfind(':'));
    kept.connector = std::make_shared<EndpointConnector>(
        http::Destination{ip ? net::SocketAddress(*ip, address.place.port) : net::SocketAddress(address.path),
                          tls ? std::make_shared<net::TlsClient>(tls_options, address.place.host) : nullptr,
                          std::move(authority)},
        options_->protocol, threads_);
  }
  settings.positions[kept.endpoint.get()] = settings.entries.size();
  settings.entries.push_back({kept.endpoint, kept.connector, &written});
}

void EndpointManager::make_balancers(UpstreamSettings& settings) const {
  const BalancerOptions& wanted = options_->balancer;
  const std::shared_ptr<const UpstreamSettings> previous = upstream_->settings();
  const bool same_kind = previous && config::to_json(previous->options->balancer) == config::to_json(wanted);
  for (std::size_t i = 0; i < settings.groups.size(); ++i) {
    UpstreamSettings::Group& group = settings.groups[i];
    if (same_kind && previous->groups[i].members == group.members) {
      group.balancer = previous->groups[i].balancer;
    } else if (!group.members.empty()) {
      group.balancer = wanted.kind().make(group.members, wanted.hash_options);
    }
  }
}

bool EndpointManager::drain(std::string_view address, bool drained) {
  const bool is_name = std::ranges::any_of(options_->endpoints, [&](const EndpointOptions& written) {
    return written.address.is_name() && written.address.place.text() == address;
  });
  if (is_name && drained) drained_names_.emplace(address);
  if (!drained) drained_names_.erase(std::string(address));
  bool found = is_name;
  const std::shared_ptr<const UpstreamSettings> settings = upstream_->settings();
  for (const UpstreamSettings::Entry& entry : settings->entries) {
    if (entry.endpoint->id != address && entry.written->address.place.text() != address) continue;
    upstream_->health.set_drained(*entry.endpoint, drained, net::now());
    found = true;
  }
  return found;
}

}  // namespace tidegate::upstream
