#pragma once

#include <map>
#include <memory>

#include "tidegate/acme/manager.hpp"
#include "tidegate/gateway/snapshot.hpp"

namespace tidegate::gateway {

/// The background work that a config needs: discovery, health checks, Redis, key sets, ACME and sweeps.
class BackgroundTasks {
 public:
  explicit BackgroundTasks(const net::Resolver::Lookup& lookup)
      : resolver_(lookup), sources_(resolver_, lookup) {}
  ~BackgroundTasks() { sources_.flush(); }

  /// Starts what is new, and gives what stays its new settings.
  void apply(const Snapshot& snapshot);
  /// `done` runs once every upstream has those in force. There is one at a time.
  void when_applied(std::function<void()> done);
  /// Ends what the snapshot no longer has. Until then, workers under the old config can still use it.
  void drop_all_but(const Snapshot& snapshot);

  /// Of the config's upstreams, and of services.
  std::vector<upstream::EndpointManager*> endpoint_managers() const;
  /// Null if there is none.
  upstream::EndpointManager* endpoint_manager(const std::string& name) const;
  /// Null without `acme`.
  acme::Manager* acme() const { return acme_.get(); }
  /// By prefix.
  const std::map<std::string, std::unique_ptr<upstream::ServiceManager>>& service_managers() const {
    return service_managers_;
  }
  /// Whether every registry has given a first answer, or the wait for that is over. It then stays so.
  bool is_ready();
  void end_readiness_wait() { ready_by_ = {}; }

  net::Resolver& resolver() { return resolver_; }
  discovery::Sources& sources() { return sources_; }

 private:
  void apply_acme(const Snapshot& snapshot);
  void check_applied();

  net::Resolver resolver_;
  discovery::Sources sources_;
  upstream::EndpointManager::Context context_{sources_};
  std::map<std::string, std::unique_ptr<upstream::EndpointManager>> endpoint_managers_;
  std::map<std::string, std::unique_ptr<upstream::ServiceManager>> service_managers_;
  std::map<std::string, std::shared_ptr<void>> tasks_;
  std::unique_ptr<acme::Manager> acme_;
  Time ready_by_ = never;
  std::function<void()> on_applied_;
  net::Callback check_applied_{[this] { check_applied(); }};
  net::Event::Subscription builds_{context_.built, check_applied_};
};

}  // namespace tidegate::gateway
