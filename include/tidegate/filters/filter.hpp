#pragma once

#include <algorithm>

#include "tidegate/config/fields.hpp"
#include "tidegate/http/exchange.hpp"
#include "tidegate/http/key.hpp"

namespace tidegate::filters {

struct Context;
struct RouteContext;

enum class Verdict {
  pass,
  /// The filter has put a response in the exchange.
  replied,
  /// The verdict comes from `on_request_async`.
  wait,
  /// The filter's `handle` takes the place of the rest of the route.
  wrap,
};

/// The rest of a route: the filters after this one, and then the upstream or the route's own reply.
class Next {
 public:
  static constexpr int max_calls = 16;

  class RemainingLayers {
   public:
    virtual Task<> run() = 0;
    virtual std::unique_ptr<http::Handler> detach() = 0;
    virtual bool can_repeat() const = 0;

   protected:
    ~RemainingLayers() = default;
  };

  explicit Next(RemainingLayers& rest) : rest_(&rest) {}

  /// Replaces the exchange's response, if only by a refusal. Await one call at a time, and within `handle`.
  Task<> operator()() const { return rest_->run(); }
  /// The same for an exchange of the filter's own, which may outlive this one. For this worker alone.
  std::unique_ptr<http::Handler> detach() const { return rest_->detach(); }
  /// Whether another call is safe, by the rules for a retry.
  bool can_repeat() const { return rest_->can_repeat(); }

 private:
  RemainingLayers* rest_;
};

/// A pass through a filter for `explain`, `test` or `replay`, which contacts nothing.
struct Simulation {
  /// What the access log says of a request that is replayed. It has no headers.
  struct Logged {
    Micros time;
    http::Reason reason;
    /// Whether it got a reply with no reason code, and reached none of the upstreams that its route has.
    bool was_intercepted = false;
  };

  /// For a filter whose verdict only the log knows.
  Verdict as_logged(http::Exchange& exchange, std::initializer_list<http::Reason> own_reasons) const {
    if (!logged || std::ranges::find(own_reasons, logged->reason) == own_reasons.end()) return Verdict::pass;
    exchange.refuse(logged->reason);
    return Verdict::replied;
  }

  /// Set for a replay. Only a replay consumes rate-limit quota.
  std::optional<Logged> logged;
  /// Set for an entry of `tests`, whose worker serves nobody and so may block.
  bool is_test = false;

  // What the filter found.
  std::string detail;
  std::string_view limit;
  std::string key;
  /// The verdict needs something that the log lacks.
  bool undecided = false;
  /// It has a reply that would answer if the upstream failed.
  bool covers_failure = false;
};

/// Where an auth filter's callers get their names, plans and groups.
struct CallerOrigins {
  /// From the config's consumers.
  bool consumers = false;
  /// From a token's sub, which may spell a consumer's name.
  bool bare_names = false;
  bool prefixed_names = false;
  /// From a service that may mean the config's consumers.
  bool trusted_names = false;
  // From outside the config.
  bool plans = false;
  bool groups = false;
};

/// What a filter expects of callers, for `check` to hold against where they come from.
struct CallerUse {
  std::vector<std::string> plans = {};
  std::vector<std::string> groups = {};
  std::vector<std::string> consumers = {};
  /// Set if it counts by consumer. Filters with the same text share the count.
  std::string allowance = {};
};

/// What a cache on the same route must know of a filter.
struct CacheImpact {
  /// It decides who may have a reply, so a hit must not skip it.
  bool controls_access = false;
  bool edits_request = false;
  bool edits_response = false;
  /// The headers that it fills from each request, on the side that it edits.
  std::vector<std::string> per_request_headers = {};
  /// What it fills them from, but for the request's id and the client's address.
  std::vector<http::Attribute> sources = {};
  /// All that it sets by name.
  std::vector<std::string> headers = {};
};

/// One entry of a `filters` list: its options, and what it does. Once prepared, it is shared by all workers.
class Filter {
 public:
  /// What is known of who sent a request.
  enum class Identity { none, consumer, claims };

  static Identity needed_for(const http::Key& key) {
    using From = http::Attribute::Kind;
    if (key.uses(From::claim)) return Identity::claims;
    return std::ranges::any_of(key.parts, &http::Attribute::is_of_caller) ? Identity::consumer
                                                                          : Identity::none;
  }

  virtual ~Filter() = default;

  virtual void describe(config::Fields& fields) = 0;
  /// Runs once, after the whole config has been read without error.
  virtual void prepare(Context& /*context*/) {}
  /// Then once for each route that runs it. Gives the filter that is to run there in its place, or null.
  virtual std::shared_ptr<Filter> for_route(const RouteContext& /*route*/) const { return nullptr; }

  virtual Verdict on_request(http::Exchange& /*exchange*/) const { return Verdict::pass; }
  /// Gives any verdict but `wait`. Once the exchange is stopped, it must end without waiting.
  virtual Task<Verdict> on_request_async(http::Exchange& /*exchange*/) const { co_return Verdict::pass; }
  /// Leaves a response: its own, or that of `next`, which it may call more than once.
  virtual Task<> handle(http::Exchange& /*exchange*/, Next next) const { return next(); }
  /// Runs in place of `on_request` if a filter before this one has replied.
  virtual void on_skipped(http::Exchange& /*exchange*/) const {}
  /// Runs, in reverse order, for each filter that the request reached.
  virtual void on_response(http::Exchange& /*exchange*/) const {}

  /// A filter that waits, or acts outside the exchange, overrides this.
  virtual Verdict simulate(http::Exchange& exchange, Simulation& /*simulation*/) const {
    const Verdict verdict = on_request(exchange);
    return verdict == Verdict::wrap ? Verdict::pass : verdict;
  }

  /// The way back of a simulated request.
  virtual void simulate_response(http::Exchange& exchange, Simulation& /*simulation*/) const {
    on_response(exchange);
  }
  /// Such a filter may change anything in a request, and send it to any upstream.
  virtual bool runs_script() const { return false; }
  /// Otherwise each of its waits, but for `next` and a whole body, ends at the route's response timeout.
  virtual bool sets_own_deadline() const { return false; }
  /// Such a filter runs first on its route, where it replaces a top-level one of its type. It also sees
  /// requests that were refused before any other filter, or that have no route.
  virtual bool is_outermost() const { return false; }
  /// Of several such filters of one type, a route runs only the last.
  virtual bool is_single() const { return is_outermost(); }
  virtual CacheImpact cache_impact() const { return {.controls_access = authenticates()}; }
  /// For an outermost filter. The router then matches a preflight by the request that it asks about.
  virtual bool answers_preflights() const { return false; }
  /// For a filter that answers preflights: whether a browser would go on to send the request.
  virtual bool allows_preflight(const http::Request& /*preflight*/) const { return false; }

  virtual Identity provided_identity() const { return Identity::none; }
  /// Whether a request needs a credential to pass it.
  virtual bool authenticates() const { return provided_identity() != Identity::none; }
  /// For two auth filters of one type: whether this one admits nobody whom the other's rules keep out.
  virtual bool is_as_strict_as(const Filter& /*other*/) const { return true; }
  virtual Identity required_identity() const { return Identity::none; }
  /// The filters of which one must pass: itself, unless it offers a choice.
  virtual std::vector<const Filter*> alternatives() const { return {this}; }
  virtual CallerOrigins origins() const { return {}; }
  virtual CallerUse caller_use() const { return {}; }
  /// Headers that tell the upstream who calls. A route that skips or replaces the filter still drops the
  /// client's.
  virtual std::vector<std::string> reserved_headers() const { return {}; }
  /// Another name, beside its type, for `skip_filters`.
  virtual std::string_view name() const { return {}; }

 protected:
  /// This filter's T for this request, made on first use.
  template <class T>
  T& state(http::Exchange& exchange) const {
    return exchange.state_of<T>(this);
  }
};

/// A filter whose `handle` runs for every request.
class WrappingFilter : public Filter {
 public:
  Verdict on_request(http::Exchange& /*exchange*/) const override { return Verdict::wrap; }
  Task<> handle(http::Exchange& exchange, Next next) const override = 0;
};

/// Refuses the request, for a filter to return.
inline Verdict refuse(http::Exchange& exchange, http::Reason reason, std::string_view detail) {
  exchange.refuse(reason, detail);
  return Verdict::replied;
}

inline Verdict refuse_stopped(http::Exchange& exchange) {
  exchange.refuse_as_stopped();
  return Verdict::replied;
}

/// Each filter's source file instantiates this, with the definition in make.hpp.
template <class T>
std::shared_ptr<Filter> make();

}  // namespace tidegate::filters
