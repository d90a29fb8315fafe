#pragma once

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_future.hpp>

#include "support/wait.hpp"
#include "tidegate/net/task.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::test {

/// Returns once the worker has run what was posted before, and the jobs that this woke.
inline void let_jobs_run(net::Worker& worker) {
  for (int turn = 0; turn < 2; ++turn) worker.call([] {});
}

/// Runs the task on the worker, and gives its result or throws what it threw.
template <class T>
T await_on(net::Worker& worker, Task<T> task) {
  std::future<T> result = boost::asio::co_spawn(worker.executor(), std::move(task), boost::asio::use_future);
  if (result.wait_for(patience) != std::future_status::ready) throw std::logic_error("the task never ended");
  // The worker lets go of an exception first, since ThreadSanitizer cannot see its reference count.
  let_jobs_run(worker);
  return result.get();
}

}  // namespace tidegate::test
