#include "worker_upstream.hpp"

#include <unordered_map>

namespace tidegate::upstream {

/// Each WorkerUpstream of one worker. A sweep each second makes an unused one release old connections and
/// threads.
struct WorkerUpstreams final : net::Job {
  static void renew(std::shared_ptr<WorkerUpstream>& local) {
    auto next = std::make_shared<WorkerUpstream>(local->upstream, local.get());
    local->close_pools();
    local->in_use_ = decltype(local->in_use_)();
    local->endpoints_.reset();
    local = std::move(next);
  }

  void run() override {
    for (auto& [upstream, local] : by_upstream) {
      if (local->outdated()) renew(local);
      if (upstream->retired()) local->close_pools();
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

WorkerUpstream::WorkerUpstream(std::shared_ptr<Upstream> shared, WorkerUpstream* previous)
    : upstream(std::move(shared)), in_use_(endpoints_->entries.size()) {
  if (previous == nullptr) return;
  for (boost::intrusive_ptr<WorkerEndpoint>& old : previous->in_use_) {
    const auto found = old ? endpoints_->positions.find(old->endpoint.get()) : endpoints_->positions.end();
    if (found == endpoints_->positions.end()) continue;
    const EndpointSet::Entry& entry = endpoints_->entries[found->second];
    if (entry.connector != old->connector) continue;
    old->token = entry.token;
    for (const auto& pool : old->pools) {
      if (pool && settings != previous->settings) pool->settings = settings->pool_settings;
    }
    in_use_[found->second] = std::move(old);
  }
}

void WorkerUpstream::close_pools() {
  for (const boost::intrusive_ptr<WorkerEndpoint>& each : in_use_) {
    if (each) each->pools = {};
  }
}

http::Pool& WorkerEndpoint::pool(bool tunnels, const http::PoolSettings& settings) {
  const bool apart = tunnels && connector->make_tunnel_pool;
  std::unique_ptr<http::Pool>& pool = pools[apart ? 1 : 0];
  if (!pool) {
    pool = (apart ? connector->make_tunnel_pool : connector->make_pool)();
    pool->settings = settings;
  }
  return *pool;
}

}  // namespace tidegate::upstream
