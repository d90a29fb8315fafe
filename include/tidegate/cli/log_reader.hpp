#pragma once

#include <functional>
#include <istream>
#include <optional>
#include <string>

#include "tidegate/base/time.hpp"
#include "tidegate/http/reason.hpp"
#include "tidegate/net/address.hpp"

namespace tidegate::cli {

/// What replay uses of a line of the access log.
struct LogEntry {
  /// Nothing if the line is cut off or not the access log's.
  static std::optional<LogEntry> parse(std::string_view line);

  /// Whether a cache answered it with no call of its own, so that no later filter ran.
  bool was_served_from_cache() const {
    return upstream.empty() && (cache == "hit" || cache == "stale" || cache == "collapsed");
  }

  Micros time = 0;
  net::Ip client;
  http::Reason reason = http::Reason::none;
  std::string client_text, listener, method, host, target, route, upstream, fallback, cache, consumer, plan,
      credential, user_agent;
};

struct LogTally {
  std::uint64_t lines = 0;
  std::uint64_t skipped = 0;
  std::uint64_t first_skipped = 0;
};

/// Hands each entry to `take` in the order of arrival, as far as a bounded look ahead can restore that: lines
/// are written when requests end. `tally` is kept up to date as it reads.
void read_log(std::istream& input, LogTally& tally, const std::function<void(LogEntry&&)>& take);

}  // namespace tidegate::cli
