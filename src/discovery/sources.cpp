#include "tidegate/discovery/sources.hpp"

#include <fmt/format.h>

#include "consul.hpp"
#include "eureka.hpp"
#include "files.hpp"
#include "kubernetes.hpp"
#include "srv_watch.hpp"
#include "state_file.hpp"
#include "tidegate/base/events.hpp"
#include "tidegate/base/hash.hpp"

namespace tidegate::discovery {

namespace {

/// An upstream's `endpoints`.
class ListSource final : public EndpointSource {
 public:
  explicit ListSource(const std::vector<EndpointOptions>& list) {
    for (const EndpointOptions& endpoint : list) answer_.instances.push_back({endpoint});
  }

  SourceStatus status() const override { return {SourceStatus::State::ok}; }
  std::optional<Answer> read() const override { return answer_; }

 private:
  Answer answer_;
};

/// The client of one registry, for as long as a source uses it and its options stay.
template <class Client>
class CurrentClient {
 public:
  void configure(const std::string& fingerprint) {
    if (std::exchange(fingerprint_, fingerprint) != fingerprint) client_.reset();
  }

  std::shared_ptr<Client> get(auto&&... arguments) {
    std::shared_ptr<Client> client = client_.lock();
    if (!client) client_ = client = std::make_shared<Client>(arguments...);
    return client;
  }

 private:
  std::string fingerprint_;
  std::weak_ptr<Client> client_;
};

std::string fingerprint_of(const auto& block) {
  return block ? config::to_json(*block) : "";
}

}  // namespace

struct Sources::Parts {
  std::shared_ptr<Consul> current_consul() { return consul.get(context, options.consul.value()); }
  std::shared_ptr<Eureka> current_eureka() { return eureka.get(context, options.eureka.value()); }

  QueryContext context;
  net::Resolver::Lookup system_lookup;
  net::Resolver endpoint_resolver{system_lookup};
  Options options;
  DnsServers dns_servers;
  /// A name server that is down holds each thread for seconds.
  net::BlockingPool srv_threads{"srv", 32, 100'000};

  std::optional<Kubernetes> kubernetes;
  std::string kubernetes_fingerprint;
  CurrentClient<Consul> consul;
  CurrentClient<Eureka> eureka;
  CurrentClient<Files> files;
  SharedByName<SrvWatch> srv_watches;
  StateFile state_file;
  bool has_restored = false;
};

Sources::Sources(net::Resolver& resolver, net::Resolver::Lookup lookup)
    : parts_(new Parts{{resolver}, std::move(lookup)}) {}

Sources::~Sources() = default;

void Sources::configure(const Options& options, bool reads_whole_cluster) {
  Parts& parts = *parts_;
  parts.options = options;
  parts.dns_servers = options.dns.value_or(DnsOptions{}).servers;
  parts.endpoint_resolver.set_lookup(parts.dns_servers.empty()
                                         ? parts.system_lookup
                                         : std::bind_front(look_up_addresses, parts.dns_servers));
  if (options.kubernetes) {
    // A kubeconfig may name further files.
    const std::string fingerprint =
        fingerprint_of(options.kubernetes) + std::to_string(options.kubernetes->access.tls.fingerprint());
    if (std::exchange(parts.kubernetes_fingerprint, fingerprint) != fingerprint)
      parts.kubernetes.emplace(parts.context, options.kubernetes->access);
    parts.kubernetes->reads_whole_cluster = reads_whole_cluster;
  }
  parts.consul.configure(fingerprint_of(options.consul));
  parts.eureka.configure(fingerprint_of(options.eureka));
  parts.state_file.set_path(options.state_file);
}

std::unique_ptr<EndpointSource> Sources::open(const std::vector<EndpointOptions>& list) {
  return std::make_unique<ListSource>(list);
}

std::unique_ptr<EndpointSource> Sources::open(const Target& target, Duration dns_refresh,
                                              net::Job& observer) {
  Parts& parts = *parts_;
  switch (target.kind) {
    case SourceKind::kubernetes:
      return parts.kubernetes.value().endpoints(target, observer);
    case SourceKind::consul:
      return parts.current_consul()->endpoints(target, observer);
    case SourceKind::eureka:
      return parts.current_eureka()->endpoints(target, observer);
    case SourceKind::file:
      return parts.files.get(parts.context)->endpoints(target, observer);
    case SourceKind::srv:
      break;
  }
  const std::string key =
      fmt::format("{} {} {}", target.name, dns_refresh.count(), fingerprint_of(parts.options.dns));
  return std::make_unique<QuerySource<Answer, SrvWatch>>(
      parts.srv_watches.share(key, parts.context, parts.srv_threads, parts.dns_servers, target.name,
                              dns_refresh),
      observer, std::mem_fn(&SrvWatch::last));
}

std::unique_ptr<ServiceSource> Sources::open(const Catalog& catalog, net::Job& observer) {
  if (catalog.kind == SourceKind::kubernetes) return parts_->kubernetes.value().services(catalog, observer);
  return catalog.kind == SourceKind::consul ? parts_->current_consul()->services(observer)
                                            : parts_->current_eureka()->services(observer);
}

QueryContext& Sources::context() {
  return parts_->context;
}

std::shared_ptr<const KubernetesClient> Sources::kubernetes_client() const {
  return parts_->kubernetes.value().client();
}

std::shared_ptr<const ResourceWatch> Sources::hold_endpoint_slices(const std::string& namespace_name) {
  return parts_->kubernetes.value().hold_slices(namespace_name);
}

net::Resolver& Sources::resolver() {
  return parts_->endpoint_resolver;
}

std::shared_ptr<SavedAnswer> Sources::saved(SourceKind kind, const std::string& subject) {
  const Options& options = parts_->options;
  // One cluster's addresses are of no use in another.
  std::string place;
  if (kind == SourceKind::kubernetes && options.kubernetes && options.kubernetes->access.url)
    place = options.kubernetes->access.url->authority;
  if (kind == SourceKind::consul && options.consul) place = options.consul->datacenter;
  return parts_->state_file.entry(place.empty() ? subject : subject + " at " + place);
}

void Sources::save_soon() {
  parts_->state_file.save_soon();
}

void Sources::note_restored() {
  if (!std::exchange(parts_->has_restored, true))
    events::warn(events::Kind::discovery, "discovery: serving from {} until there are new answers",
                 parts_->options.state_file);
}

void Sources::flush() {
  parts_->state_file.flush();
}

}  // namespace tidegate::discovery
