#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "tidegate/http/pool.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::upstream {

/// A bulkhead's own threads.
struct ThreadPool {
  /// Whichever thread releases it last, the calling worker joins the threads.
  static std::shared_ptr<ThreadPool> start(const std::string& name, std::size_t size);

  std::vector<std::unique_ptr<net::Worker>> workers;
  std::atomic<std::size_t> turn = 0;
};

using PoolMaker = std::function<std::unique_ptr<http::Pool>()>;

/// Where a pool's calls run. On one thread, each finds the connection that the last one left.
enum class ThreadAffinity { all_threads, one_thread };

/// Makes pools whose calls run on `threads`, over connections from `make_remote_pool`. Messages are copied
/// between the threads.
PoolMaker pools_on_threads(std::shared_ptr<ThreadPool> threads, PoolMaker make_remote_pool,
                           ThreadAffinity affinity);

}  // namespace tidegate::upstream
