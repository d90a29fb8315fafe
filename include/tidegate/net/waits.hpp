#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "tidegate/base/time.hpp"
#include "tidegate/net/blocking_pool.hpp"
#include "tidegate/net/task.hpp"

namespace tidegate::net {

// What a coroutine on a worker can wait for. Each can be cancelled.

Task<> sleep_for(Duration span);

/// Runs work on the pool. Throws std::runtime_error if the pool is full, or with what the work threw.
Task<> run_on(BlockingPool& pool, std::function<void()> work);

/// The same, with a result. The work may outlive the coroutine, so it must own all that it uses.
template <class Work>
Task<std::invoke_result_t<Work>> result_on(BlockingPool& pool, Work work) {
  const auto result = std::make_shared<std::optional<std::invoke_result_t<Work>>>();
  std::function<void()> keep_result = [result, work = std::move(work)] { result->emplace(work()); };
  co_await run_on(pool, std::move(keep_result));
  co_return std::move(result->value());
}

}  // namespace tidegate::net
