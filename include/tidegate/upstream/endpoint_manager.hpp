#pragma once

#include <map>
#include <set>

#include "tidegate/discovery/endpoint_tracker.hpp"
#include "tidegate/net/blocking_pool.hpp"
#include "tidegate/net/lifetime.hpp"
#include "tidegate/upstream/upstream.hpp"

namespace tidegate::upstream {

/// Manages one upstream off the request path: it follows its source, runs health checks and publishes each
/// EndpointSet.
class EndpointManager {
 public:
  /// How long a request waits for a source's first answer, or a name's.
  static constexpr Duration max_first_answer_wait = 1s;

  /// What the managers of one gateway share.
  struct Context {
    discovery::Sources& sources;
    std::string zone;
    std::uint64_t max_header_size = 0;
    /// Before anything is served, there is nothing for a slow balancer to hold up.
    bool is_starting = true;
    /// Builds the balancers that take a while.
    net::BlockingPool builders{"balancers", 2, 1'000'000};
    /// Fires when one of those is done, or no longer wanted.
    net::Event built;
  };

  /// What one process hands to the next.
  struct Saved {
    /// By id.
    std::map<std::string, Health::Saved> endpoints;
    std::set<std::string> drained_names;
  };

  EndpointManager(std::shared_ptr<Upstream> upstream, Context& context);
  ~EndpointManager();

  void configure(std::shared_ptr<const Options> new_options);
  bool has_options(const Options& options) const { return settings_ && settings_->options.get() == &options; }
  /// Whether the last options that it was given are in force.
  bool is_configured() const { return upstream_->endpoints()->settings == settings_; }
  /// Whether a first answer of its source is in force.
  bool has_answered() const { return has_answered_; }

  const std::shared_ptr<Upstream>& upstream() const { return upstream_; }
  const discovery::EndpointTracker& tracker() const { return tracker_; }
  /// Drains, or puts back, the endpoints with this address or written that way. Returns false if there is
  /// none.
  bool drain(std::string_view address, bool drained);
  Saved save() const;
  /// For those of the endpoints that it has too.
  void restore(const Saved& saved);

 private:
  struct ManagedEndpoint;

  void rebuild();
  /// With no endpoint.
  std::shared_ptr<EndpointSet> new_set() const;
  void list_endpoints(EndpointSet& set);
  void connect(ManagedEndpoint& managed, const discovery::Instance& instance) const;
  bool build_in_background(const std::shared_ptr<EndpointSet>& next,
                           std::shared_ptr<const EndpointSet> previous);
  void publish(const std::shared_ptr<const EndpointSet>& set, bool is_answer);
  void note_full_balancer(const EndpointSet& set);

  std::shared_ptr<Upstream> upstream_;
  Context& context_;
  std::shared_ptr<const UpstreamSettings> settings_;
  std::shared_ptr<ThreadPool> threads_;
  discovery::EndpointTracker tracker_;
  TextMap<std::unique_ptr<ManagedEndpoint>> endpoints_;
  /// Counts the times that they were listed.
  std::uint64_t listing_ = 0;
  /// As host:port. Each address that such a name gains starts drained.
  std::set<std::string> drained_names_;
  bool is_building_ = false;
  /// Whether something has changed while it builds.
  bool is_behind_ = false;
  bool has_answered_ = false;
  bool has_had_endpoints_ = false;
  bool has_probes_ = false;
  bool balancer_is_full_ = false;
  net::Callback readmit_{[this] { readmission_.set(upstream_->health.end_ejections(net::now())); }};
  net::Timer readmission_{readmit_};
  net::Event::Subscription ejections_{upstream_->health.on_ejection(), readmit_};
  net::Lifetime lifetime_;
};

}  // namespace tidegate::upstream
