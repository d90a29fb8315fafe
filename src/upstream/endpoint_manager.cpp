#include "tidegate/upstream/endpoint_manager.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "probe.hpp"
#include "tidegate/base/events.hpp"
#include "tidegate/base/log.hpp"
#include "tidegate/base/yield.hpp"

namespace tidegate::upstream {

namespace {

// How long a request waits for an upstream's first balancer, which is certain to come.
constexpr Duration max_first_build_wait = 30s;
// A balancer that does not hash takes under a millisecond for this many.
constexpr std::size_t max_members_built_in_place = 100;

/// Counts the endpoints that came, or those that went, and names a few.
class NamedCount {
 public:
  void add(std::string_view id) {
    constexpr std::size_t most_names = 5;
    if (++count_ <= most_names) names_.append(count_ > 1 ? ", " : "").append(id);
    if (count_ == most_names + 1) names_ += ", ...";
  }

  std::string clause(std::string_view verb) const {
    return count_ == 0 ? "" : fmt::format("; {} {}: {}", count_, verb, names_);
  }

 private:
  std::size_t count_ = 0;
  std::string names_;
};

}  // namespace

struct EndpointManager::ManagedEndpoint {
  std::shared_ptr<Endpoint> endpoint = std::make_shared<Endpoint>();
  std::shared_ptr<const EndpointConnector> connector;
  /// What the connector was made from.
  std::string connector_key;
  std::uint64_t token = 0;
  /// The last that had it.
  std::uint64_t listing = 0;
  /// The connector and the token fit these. Most endpoints stay as they are through most changes.
  EndpointAddress address;
  std::shared_ptr<const UpstreamSettings> settings;
  bool probe_is_behind = true;
  std::unique_ptr<Probe> probe;
};

EndpointManager::EndpointManager(std::shared_ptr<Upstream> upstream, Context& context)
    : upstream_(std::move(upstream)),
      context_(context),
      tracker_(context.sources, upstream_->name, [this] { rebuild(); }) {}

EndpointManager::~EndpointManager() {
  upstream_->retire();
  if (is_building_) context_.built.notify();
}

void EndpointManager::configure(std::shared_ptr<const Options> new_options) {
  settings_ = std::make_shared<UpstreamSettings>(std::move(new_options), context_.max_header_size);
  const Options& options = *settings_->options;
  upstream_->breaker.configure(options.breaker, net::now());
  upstream_->bulkhead.configure(options.bulkhead);
  const std::size_t threads = options.bulkhead ? options.bulkhead->threads : 0;
  if (threads != (threads_ ? threads_->workers.size() : 0)) {
    try {
      threads_ = threads > 0 ? ThreadPool::start(upstream_->name, threads) : nullptr;
    } catch (const std::system_error& error) {
      log::error("upstream {}: cannot start {} threads, so its calls run where they did: {}", upstream_->name,
                 threads, error.what());
    }
  }
  std::erase_if(drained_names_, [&](const std::string& name) {
    return std::ranges::none_of(options.endpoints, [&](const EndpointOptions& written) {
      return written.address.place.text() == name;
    });
  });
  tracker_.follow(options.discover, options.endpoints, options.dns_refresh);
  rebuild();
}

std::shared_ptr<EndpointSet> EndpointManager::new_set() const {
  // Freeing a large one takes a while, which is not for a worker that serves requests.
  const auto free_here = [mailbox = net::Worker::current().mailbox()](EndpointSet* set) {
    std::shared_ptr<EndpointSet> owned(set);
    if (!mailbox->is_on_its_worker()) mailbox->post([kept = std::move(owned)] {});
  };
  std::shared_ptr<EndpointSet> set(new EndpointSet, free_here);
  set->settings = settings_;
  set->why_empty = tracker_.why_empty();
  if (tracker_.is_waiting()) set->max_wait = max_first_answer_wait;
  return set;
}

void EndpointManager::rebuild() {
  is_behind_ = is_building_;
  if (is_building_) return;
  const std::shared_ptr<const EndpointSet> previous = upstream_->endpoints();
  const std::shared_ptr<EndpointSet> next = new_set();
  list_endpoints(*next);
  next->arrange(context_.zone);
  note_full_balancer(*next);
  const bool is_slow = next->reuse_balancers(previous.get()) &&
                       (settings_->hashes || next->entries.size() > max_members_built_in_place);
  if (is_slow && !context_.is_starting && build_in_background(next, previous)) return;
  next->make_missing_balancers(previous.get());
  publish(next, tracker_.has_answer());
}

bool EndpointManager::build_in_background(const std::shared_ptr<EndpointSet>& next,
                                          std::shared_ptr<const EndpointSet> previous) {
  const bool has_none = !previous || previous->entries.empty();
  const auto then = lifetime_.guard_and_post([this, next, is_answer = tracker_.has_answer()] {
    is_building_ = false;
    publish(next, is_answer);
    if (is_behind_) rebuild();
    context_.built.notify();
  });
  is_building_ = context_.builders.submit([next, previous = std::move(previous), then] {
    next->make_missing_balancers(previous.get());
    then();
  });
  if (is_building_ && has_none) {
    const std::shared_ptr<EndpointSet> placeholder = new_set();
    // A copy, so that a reload waits for the real one.
    placeholder->settings = std::make_shared<UpstreamSettings>(*settings_);
    placeholder->max_wait = max_first_build_wait;
    placeholder->why_empty = "its balancer is being built";
    upstream_->publish(placeholder);
  }
  return is_building_;
}

void EndpointManager::list_endpoints(EndpointSet& set) {
  set.instances = tracker_.endpoints();
  set.entries.reserve(set.instances->size());
  ++listing_;
  NamedCount added;
  NamedCount removed;
  PeriodicYield yield(1024);
  for (const discovery::Instance& instance : *set.instances) {
    yield.step();
    const EndpointAddress& address = instance.address;
    const std::string id =
        instance.ip ? net::HostPort{instance.ip->text(), address.place.port}.text() : address.text();
    const auto [place, is_new] = endpoints_.try_emplace(id);
    if (is_new) place->second = std::make_unique<ManagedEndpoint>();
    ManagedEndpoint& managed = *place->second;
    if (std::exchange(managed.listing, listing_) == listing_) continue;
    if (is_new) {
      managed.endpoint->id = id;
      added.add(id);
      managed.endpoint->drained = address.is_name() && drained_names_.contains(address.place.text());
    }
    if (managed.settings != settings_ || managed.address != address) connect(managed, instance);
    set.entries.push_back({.endpoint = managed.endpoint,
                           .connector = managed.connector,
                           .instance = &instance,
                           .token = managed.token});
  }
  if (endpoints_.size() > set.entries.size())
    std::erase_if(endpoints_, [&](const auto& entry) {
      const bool has_gone = entry.second->listing != listing_;
      if (has_gone) removed.add(entry.first);
      return has_gone;
    });

  const std::string changes = added.clause("added") + removed.clause("removed");
  // An upstream's first list is no change, and thousands of them would push out every other event.
  if (!changes.empty() && has_had_endpoints_)
    events::record(
        events::Kind::discovery, log::Level::info,
        fmt::format("upstream {}: its endpoints number {}{}", upstream_->name, set.entries.size(), changes));
  has_had_endpoints_ |= !set.entries.empty();
}

void EndpointManager::connect(ManagedEndpoint& managed, const discovery::Instance& instance) const {
  const Options& options = *settings_->options;
  const EndpointAddress& address = managed.address = instance.address;
  managed.settings = settings_;
  managed.probe_is_behind = true;
  if (options.sticky) managed.token = options.sticky->token_of(upstream_->name, managed.endpoint->id);

  const bool tls = options.uses_tls(address);
  const net::TlsClientOptions tls_options = tls && options.tls ? *options.tls : net::TlsClientOptions{};
  const std::string key =
      fmt::format("{} {} {} {}", address.place.host, tls ? tls_options.fingerprint() | 1 : 0,
                  static_cast<int>(options.protocol), fmt::ptr(threads_.get()));
  if (std::exchange(managed.connector_key, key) == key) return;
  const std::optional<net::Ip>& ip = instance.ip;
  std::string authority = ip ? address.place.text() : address.place.host;
  if (ip && address.place.port == (tls ? 443 : 80)) authority.resize(authority.rfind(':'));
  managed.connector = std::make_shared<EndpointConnector>(
      http::Destination{ip ? net::SocketAddress(*ip, address.place.port) : net::SocketAddress(address.path),
                        tls ? std::make_shared<net::TlsClient>(tls_options, address.place.host) : nullptr,
                        std::move(authority)},
      options.protocol, threads_);
}

void EndpointManager::publish(const std::shared_ptr<const EndpointSet>& set, bool is_answer) {
  upstream_->publish(set);
  has_answered_ = is_answer;
  const std::shared_ptr<const Options>& options = set->settings->options;
  if (!std::exchange(has_probes_, options->health_check.has_value()) && !has_probes_) return;
  for (const EndpointSet::Entry& entry : set->entries) {
    ManagedEndpoint& managed = *endpoints_.at(entry.endpoint->id);
    if (!options->health_check || entry.instance->condition != discovery::Instance::Condition::up) {
      managed.probe.reset();
    } else if (std::exchange(managed.probe_is_behind, false) || !managed.probe) {
      http::Destination destination = entry.connector->destination;
      if (options->health_check->port && entry.instance->ip)
        destination.address = {*entry.instance->ip, *options->health_check->port};
      if (!managed.probe) managed.probe = std::make_unique<Probe>(upstream_->health, entry.endpoint);
      managed.probe->configure(options, std::move(destination));
    }
  }
}

void EndpointManager::note_full_balancer(const EndpointSet& set) {
  const BalancerOptions& balancer = settings_->options->balancer;
  const balance::HashOptions& sizes = balancer.hash_options;
  const bool is_full = std::ranges::any_of(set.groups, [&](const EndpointSet::Group& group) {
    return balancer.is_ring()
               ? static_cast<std::uint64_t>(group.weight) * sizes.virtual_nodes > balance::max_ring_points
               : balancer.is_maglev() && group.members.size() > sizes.table_size;
  });
  if (std::exchange(balancer_is_full_, is_full) || !is_full) return;
  if (balancer.is_maglev())
    return log::warn("upstream {}: it has more endpoints than table_size, so some get no requests",
                     upstream_->name);
  log::warn(
      "upstream {}: its weights times virtual_nodes pass {}, so gateways that started at different times may "
      "map keys differently; lower virtual_nodes",
      upstream_->name, balance::max_ring_points);
}

EndpointManager::Saved EndpointManager::save() const {
  Saved saved{{}, drained_names_};
  for (const auto& [id, managed] : endpoints_) {
    Health::Saved& health = saved.endpoints[id] = upstream_->health.save(*managed->endpoint);
    if (!managed->probe) health.probe_state = Endpoint::ProbeState::pending;
  }
  return saved;
}

void EndpointManager::restore(const Saved& saved) {
  for (const auto& [id, managed] : endpoints_) {
    const auto found = saved.endpoints.find(id);
    if (found == saved.endpoints.end()) continue;
    Health::Saved health = found->second;
    if (!managed->probe) health.probe_state = Endpoint::ProbeState::pending;
    if (health.probe_state != Endpoint::ProbeState::pending)
      managed->probe->assume(health.probe_state == Endpoint::ProbeState::passing);
    upstream_->health.restore(*managed->endpoint, health, net::now());
  }
  for (const std::string& name : saved.drained_names) drain(name, true);
}

bool EndpointManager::drain(std::string_view address, bool drained) {
  const bool is_name =
      std::ranges::any_of(settings_->options->endpoints, [&](const EndpointOptions& written) {
        return written.address.is_name() && written.address.place.text() == address;
      });
  if (is_name && drained) drained_names_.emplace(address);
  if (!drained) drained_names_.erase(std::string(address));
  bool found = is_name;
  for (const auto& [id, managed] : endpoints_) {
    if (id != address && managed->address.place.text() != address) continue;
    upstream_->health.set_drained(*managed->endpoint, drained, net::now());
    found = true;
  }
  return found;
}

}  // namespace tidegate::upstream
