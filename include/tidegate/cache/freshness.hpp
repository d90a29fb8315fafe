#pragma once

#include <optional>

#include "tidegate/base/time.hpp"
#include "tidegate/cache/directives.hpp"
#include "tidegate/cache/options.hpp"
#include "tidegate/http/message.hpp"

namespace tidegate::cache {

struct Timing {
  Time requested;
  Time received;
  /// The same moment on the wall clock.
  Micros received_at;
};

/// How old a stored reply is, and what that allows (RFC 9111, section 4.2).
class Freshness {
 public:
  enum class Use {
    fresh,
    /// Stale, within the request's max-stale.
    stale,
    stale_while_revalidating,
    must_validate,
  };

  Freshness() = default;
  Freshness(const http::Response& response, const Directives& directives, const Timing& timing);

  Duration age(Time now) const { return initial_age_ + std::max<Duration>(now - received_, 0s); }
  /// Negative once it is stale.
  Duration remaining(const Defaults& defaults, Time now) const { return lifetime(defaults) - age(now); }
  /// Whether the reply itself allows reuse for some time.
  bool is_stated() const { return stated_lifetime_ > 0s && !no_cache_; }
  /// Whether it can be stored at all, by RFC 9111's section 3.
  bool is_cacheable() const { return stated_lifetime_ || takes_default_; }
  bool is_ever_fresh(const Defaults& defaults) const { return lifetime(defaults) > 0s; }
  bool is_ever_served_stale(const Defaults& defaults) const;

  Use use_for(const Directives& request, const Defaults& defaults, Time now) const;
  bool can_replace_error(const Directives& request, const Defaults& defaults, Time now) const;

 private:
  Duration lifetime(const Defaults& defaults) const;
  Duration stale_window(std::optional<Duration> own, Duration by_default) const;

  Time received_;
  Duration initial_age_{};
  std::optional<Duration> stated_lifetime_;
  Duration heuristic_lifetime_{};
  std::optional<Duration> stale_while_revalidate_;
  std::optional<Duration> stale_if_error_;
  bool takes_default_ = false;
  bool no_cache_ = false;
  bool must_revalidate_ = false;
  bool has_s_maxage_ = false;
};

}  // namespace tidegate::cache
