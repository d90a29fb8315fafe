#pragma once

#include <map>
#include <memory>
#include <set>

#include "tidegate/net/name_watch.hpp"
#include "tidegate/upstream/upstream.hpp"

namespace tidegate::upstream {

class Probe;

/// Manages one upstream off the request path: it resolves names, runs health checks and publishes
/// UpstreamSettings.
class EndpointManager {
 public:
  /// What the rest of the config says.
  struct ServerSettings {
    std::string zone;
    std::uint64_t max_header_size;
  };

  EndpointManager(std::shared_ptr<Upstream> upstream, net::Resolver& resolver);
  ~EndpointManager();

  void configure(std::shared_ptr<const Options> options, ServerSettings server);

  const std::shared_ptr<Upstream>& upstream() const { return upstream_; }
  const std::map<std::string, std::unique_ptr<net::NameWatch>>& names() const { return names_; }

  /// Drains, or puts back, the endpoints with this address or written that way. Returns false if there is
  /// none.
  bool drain(std::string_view address, bool drained);

 private:
  struct ManagedEndpoint;

  void follow_names();
  void rebuild_settings();
  void list(const EndpointOptions& written, const std::optional<net::Ip>& ip, UpstreamSettings& settings,
            TextMap<std::unique_ptr<ManagedEndpoint>>& listed);
  void make_balancers(UpstreamSettings& settings) const;

  std::shared_ptr<Upstream> upstream_;
  net::Resolver& resolver_;
  std::shared_ptr<const Options> options_;
  ServerSettings server_{};
  std::shared_ptr<ThreadPool> threads_;
  std::map<std::string, std::unique_ptr<net::NameWatch>> names_;
  TextMap<std::unique_ptr<ManagedEndpoint>> endpoints_;
  /// As host:port. Each address that such a name gains starts drained.
  std::set<std::string> drained_names_;
  /// One rebuild covers all the DNS answers that arrive together.
  net::Callback rebuild_{[this] { rebuild_settings(); }};
  net::Callback readmit_{[this] { readmission_.set(upstream_->health.end_ejections(net::now())); }};
  net::Timer readmission_{readmit_};
  net::Event::Subscription ejections_{upstream_->health.on_ejection(), readmit_};
};

}  // namespace tidegate::upstream
