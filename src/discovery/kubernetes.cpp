#include "kubernetes.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "endpoint_slice.hpp"
#include "tidegate/discovery/resource_watch.hpp"

namespace tidegate::discovery {

namespace json = boost::json;

/// The EndpointSlices of a namespace, or of all.
struct Kubernetes::Slices {
  Slices(const Kubernetes& cluster, std::string_view namespace_name)
      : watch(cluster.context_, cluster.client_,
              {Collection::path_of("discovery.k8s.io/v1", namespace_name, "endpointslices")},
              std::bind_front(&Slices::take, this)) {}

  void take(const std::string& key, const json::value* object) {
    if (const auto old = service_of.extract(key)) {
      EndpointSlices& slices = by_service[old.mapped()];
      slices.erase(key);
      if (slices.empty()) by_service.erase(old.mapped());
      notify(old.mapped());
    }
    if (object == nullptr) return;
    EndpointSlice slice(*object);
    const std::string& service = service_of[key] = key.substr(0, key.find('/') + 1) + slice.service;
    by_service[service].emplace(key, std::move(slice));
    notify(service);
  }

  void notify(std::string_view service) const {
    if (const auto event = changes.find(service)) event->notify();
  }

  /// A service is NAMESPACE/NAME.
  TextMap<EndpointSlices> by_service;
  /// By a slice's key.
  TextMap<std::string> service_of;
  /// By service, so that a change wakes only the upstreams that it is about.
  SharedByName<net::Event> changes;
  ResourceWatch watch;
};

/// A namespace's Services.
struct Kubernetes::Services {
  Services(const Kubernetes& cluster, std::string_view namespace_name)
      : watch(cluster.context_, cluster.client_, {Collection::path_of("v1", namespace_name, "services")},
              std::bind_front(&Services::take, this)) {}

  void take(const std::string& key, const json::value* object) {
    if (object == nullptr) {
      ports.erase(key);
    } else {
      ports[key] = ports_of_service(*object);
    }
    listed.notify();
    if (const auto event = changes.find(key)) event->notify();
  }

  /// By NAMESPACE/NAME.
  TextMap<ServicePorts> ports;
  SharedByName<net::Event> changes;
  net::Event listed;
  ResourceWatch watch;
};

namespace {

/// While it lasts, a job is woken by a watch's status and by the changes of one service.
template <class Store>
struct Interest {
  Interest(std::shared_ptr<Store> of, const std::string& service, net::Job& observer)
      : store(std::move(of)),
        changed(store->changes.share(service)),
        status(store->watch.query.changed, observer),
        changes(*changed, observer) {}

  std::shared_ptr<Store> store;
  std::shared_ptr<net::Event> changed;
  net::Event::Subscription status;
  net::Event::Subscription changes;
};

}  // namespace

class Kubernetes::Endpoints final : public EndpointSource {
 public:
  Endpoints(Kubernetes& cluster, const std::string& namespace_name, const Target& target, net::Job& observer)
      : service_(target.name),
        port_(target.port),
        takes_names_(!target.is_tenants),
        slices_(cluster.slices_of(cluster.reads_whole_cluster ? "" : namespace_name), service_, observer) {
    // Only the Service knows which name a number has.
    if (parse_number<int>(port_))
      services_.emplace(cluster.services_.share(namespace_name, cluster, namespace_name), service_, observer);
  }

  SourceStatus status() const override {
    const SourceStatus& of_slices = slices_.store->watch.query.status();
    if (!services_) return of_slices;
    const SourceStatus& of_services = services_->store->watch.query.status();
    return of_slices.state == SourceStatus::State::failing || of_services.state == SourceStatus::State::ok
               ? of_slices
               : of_services;
  }

  std::optional<Answer> read() const override {
    if (!slices_.store->watch.has_listed() || (services_ && !services_->store->watch.has_listed()))
      return std::nullopt;
    const auto slices = slices_.store->by_service.find(service_);
    if (slices == slices_.store->by_service.end())
      return Answer{.warning = "there is no such Service, or it has no EndpointSlice"};
    if (!services_)
      return instances_in(slices->second, port_.empty() ? std::nullopt : std::optional(port_), takes_names_);
    const auto ports = services_->store->ports.find(service_);
    if (ports == services_->store->ports.end())
      return Answer{.fault = "it has EndpointSlices, and no Service"};
    if (!ports->second.contains(port_)) {
      std::string numbers;
      for (const auto& [number, name] : ports->second) numbers += " " + number;
      return Answer{.fault = "set port to one of the Service's, and not to a targetPort:" + numbers};
    }
    return instances_in(slices->second, ports->second.at(port_), takes_names_);
  }

 private:
  std::string service_;
  std::string port_;
  bool takes_names_;
  Interest<Slices> slices_;
  std::optional<Interest<Services>> services_;
};

class Kubernetes::ServiceList final : public ServiceSource {
 public:
  ServiceList(std::shared_ptr<Services> services, std::string port, net::Job& observer)
      : services_(std::move(services)),
        port_(std::move(port)),
        status_(services_->watch.query.changed, observer),
        changes_(services_->listed, observer) {}

  SourceStatus status() const override { return services_->watch.query.status(); }

  std::optional<ServiceNames> read() const override {
    if (!services_->watch.has_listed()) return std::nullopt;
    ServiceNames names;
    const auto is_wanted = [&](const auto& port) {
      return port_.empty() || port.first == port_ || port.second == port_;
    };
    for (const auto& [key, ports] : services_->ports) {
      if (std::ranges::any_of(ports, is_wanted)) names.insert(key.substr(key.find('/') + 1));
    }
    return names;
  }

 private:
  std::shared_ptr<Services> services_;
  std::string port_;
  net::Event::Subscription status_;
  net::Event::Subscription changes_;
};

std::unique_ptr<EndpointSource> Kubernetes::endpoints(const Target& target, net::Job& observer) {
  return std::make_unique<Endpoints>(*this, target.name.substr(0, target.name.find('/')), target, observer);
}

std::shared_ptr<Kubernetes::Slices> Kubernetes::slices_of(const std::string& namespace_name) {
  return slices_.share(namespace_name, *this, namespace_name);
}

std::shared_ptr<const ResourceWatch> Kubernetes::hold_slices(const std::string& namespace_name) {
  const std::shared_ptr<Slices> slices = slices_of(namespace_name);
  return {slices, &slices->watch};
}

std::unique_ptr<ServiceSource> Kubernetes::services(const Catalog& catalog, net::Job& observer) {
  return std::make_unique<ServiceList>(services_.share(catalog.namespace_name, *this, catalog.namespace_name),
                                       catalog.port, observer);
}

}  // namespace tidegate::discovery
