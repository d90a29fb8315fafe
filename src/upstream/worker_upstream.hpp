#pragma once

#include <array>

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include "tidegate/upstream/upstream.hpp"

namespace tidegate::upstream {

/// One worker's reference to an endpoint, with its connections to it.
struct WorkerEndpoint : boost::intrusive_ref_counter<WorkerEndpoint, boost::thread_unsafe_counter> {
  explicit WorkerEndpoint(const EndpointSet::Entry& entry)
      : endpoint(entry.endpoint), connector(entry.connector), token(entry.token) {}

  http::Pool& pool(bool tunnels, const http::PoolSettings& settings);

  const std::shared_ptr<Endpoint> endpoint;
  const std::shared_ptr<const EndpointConnector> connector;
  std::uint64_t token;
  /// The usual one, and the one for upgrades.
  std::array<std::unique_ptr<http::Pool>, 2> pools;
};

/// One worker's reference to an upstream as it was last published. Requests share it without touching another
/// core's cache.
class WorkerUpstream {
 public:
  /// This worker's current instance.
  static const std::shared_ptr<WorkerUpstream>& of(const std::shared_ptr<Upstream>& upstream);

  /// Takes over the connections of `previous` that still fit.
  WorkerUpstream(std::shared_ptr<Upstream> shared, WorkerUpstream* previous);

  // These are for the current instance, since a long stream must not keep an old set or its idle connections.
  const EndpointSet& endpoints() const { return *endpoints_; }
  WorkerEndpoint& endpoint(std::size_t position) {
    if (!in_use_[position]) in_use_[position].reset(new WorkerEndpoint(endpoints_->entries[position]));
    return *in_use_[position];
  }

  bool outdated() const { return version_ != upstream->version(); }

  const std::shared_ptr<Upstream> upstream;

 private:
  friend struct WorkerUpstreams;

  void close_pools();

  // Read before the set, so that a race only makes this look outdated.
  const std::uint64_t version_ = upstream->version();
  std::shared_ptr<const EndpointSet> endpoints_ = upstream->endpoints();
  /// For each entry. Null until it has been picked.
  std::vector<boost::intrusive_ptr<WorkerEndpoint>> in_use_;

 public:
  const std::shared_ptr<const UpstreamSettings> settings = endpoints_->settings;
};

}  // namespace tidegate::upstream
