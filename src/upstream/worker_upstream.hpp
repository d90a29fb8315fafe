#pragma once

#include <memory>
#include <vector>

#include "tidegate/upstream/upstream.hpp"

namespace tidegate::upstream {

/// One worker's reference to an upstream's settings, with its connection pools. Requests share it without
/// touching another core's cache.
class WorkerUpstream {
 public:
  /// This worker's instance for the upstream's current settings.
  static const std::shared_ptr<WorkerUpstream>& of(const std::shared_ptr<Upstream>& upstream);

  /// Takes over the connections of `previous` that still fit.
  WorkerUpstream(std::shared_ptr<Upstream> shared, const WorkerUpstream* previous);

  bool outdated() const { return version_ != upstream->version(); }
  http::Pool& pool(std::size_t position, bool tunnels);

  const std::shared_ptr<Upstream> upstream;

 private:
  // Read before the settings, so that a race only makes this look outdated.
  const std::uint64_t version_ = upstream->version();

 public:
  const std::shared_ptr<const UpstreamSettings> settings = upstream->settings();

 private:
  friend struct WorkerUpstreams;

  /// For each entry, the usual pool and the one for upgrades.
  std::vector<std::array<std::shared_ptr<http::Pool>, 2>> pools_;
};

}  // namespace tidegate::upstream
