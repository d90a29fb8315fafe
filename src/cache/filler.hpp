#pragma once

#include <functional>
#include <memory>

#include "tidegate/cache/content.hpp"
#include "tidegate/cache/storability.hpp"
#include "tidegate/cache/store.hpp"
#include "tidegate/http/body.hpp"

namespace tidegate::cache {

struct FillPlan {
  std::shared_ptr<Store> store;
  std::shared_ptr<Content> content;
  http::BodyPtr source;
  /// How long the source may give nothing.
  Duration idle_limit;
  /// Runs once the content is whole, or is known to be unfit for storing, and before any reader sees its
  /// end. It does not run if the source fails.
  std::function<void(Obstacle)> on_settled = nullptr;
};

/// Reads the source into the content's fill, on this worker, whatever becomes of the request that began it.
/// What is at hand is taken at once.
void start_filling(FillPlan plan);

}  // namespace tidegate::cache
