#pragma once

#include <algorithm>

#include "tidegate/base/random.hpp"
#include "tidegate/base/time.hpp"

namespace tidegate {

/// Between half and all of a span that starts at `first` and doubles, at most ten times, up to `longest`.
inline Duration backoff_with_jitter(Duration first, int doublings, Duration longest) {
  const Duration span = std::min<Duration>(first * (1 << std::min(doublings, 10)), longest);
  return span / 2 + Duration(thread_random().below(static_cast<std::size_t>(span.count() / 2)));
}

}  // namespace tidegate
