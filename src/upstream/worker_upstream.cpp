#include "worker_upstream.hpp"

#include <unordered_map>

namespace tidegate::upstream {

/// Each WorkerUpstream of one worker. A sweep each second makes an unused one release old connections and
/// threads.
struct WorkerUpstreams final : net::Job {
  static void renew(std::shared_ptr<WorkerUpstream>& local) {
    auto next = std::make_shared<WorkerUpstream>(local->upstream, local.get());
    // A long stream may keep the old WorkerUpstream, but must not keep its idle connections.
    local->pools_.clear();
    local = std::move(next);
  }

  void run() override {
    for (auto& [upstream, local] : by_upstream) {
      if (local->outdated()) renew(local);
      if (upstream->retired()) local->pools_.clear();
    }
    std::erase_if(by_upstream, [](const auto& entry) { return entry.first->retired(); });
    timer.set(by_upstream.empty() ? never : net::now() + 1s);
  }

  std::unordered_map<const Upstream*, std::shared_ptr<WorkerUpstream>> by_upstream;
  net::Timer timer{*this};
};

const std::shared_ptr<WorkerUpstream>& WorkerUpstream::of(const std::shared_ptr<Upstream>& upstream) {
  auto& all = net::Worker::local<WorkerUpstreams>();
  std::shared_ptr<WorkerUpstream>& local = all.by_upstream[upstream.get()];
  if (!local) {
    local = std::make_shared<WorkerUpstream>(upstream, nullptr);
    if (!all.timer.is_set()) all.timer.set_after(1s);
  } else if (local->outdated()) {
    WorkerUpstreams::renew(local);
  }
  return local;
}

WorkerUpstream::WorkerUpstream(std::shared_ptr<Upstream> shared, const WorkerUpstream* previous)
    : upstream(std::move(shared)), pools_(settings->entries.size()) {
  for (std::size_t i = 0; previous != nullptr && i < previous->pools_.size(); ++i) {
    const UpstreamSettings::Entry& old = previous->settings->entries[i];
    const auto found = settings->positions.find(old.endpoint.get());
    if (found == settings->positions.end() || settings->entries[found->second].connector != old.connector)
      continue;
    pools_[found->second] = previous->pools_[i];
    for (const auto& kept : pools_[found->second]) {
      if (kept) kept->settings = settings->pool_settings;
    }
  }
}

http::Pool& WorkerUpstream::pool(std::size_t position, bool tunnels) {
  const EndpointConnector& connector = *settings->entries[position].connector;
  const bool apart = tunnels && connector.make_tunnel_pool;
  std::shared_ptr<http::Pool>& pool = pools_[position][apart ? 1 : 0];
  if (!pool) {
    pool = (apart ? connector.make_tunnel_pool : connector.make_pool)();
    pool->settings = settings->pool_settings;
  }
  return *pool;
}

}  // namespace tidegate::upstream
