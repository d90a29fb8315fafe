#pragma once

#include <algorithm>

#include "tidegate/config/fields.hpp"
#include "tidegate/http/exchange.hpp"
#include "tidegate/http/key.hpp"

namespace tidegate::filters {

struct Context;

enum class Verdict {
  pass,
  /// The filter has put a response in the exchange.
  replied,
  /// The verdict comes from `on_request_async`.
  wait,
};

/// A pass through a filter for `explain` or `replay`, which contacts nothing.
struct Simulation {
  /// What the access log says of a request that is replayed. It has no headers.
  struct Logged {
    Micros time;
    http::Reason reason;
  };

  /// For a filter whose verdict only the log knows.
  Verdict as_logged(http::Exchange& exchange, std::initializer_list<http::Reason> own_reasons) const {
    if (!logged || std::ranges::find(own_reasons, logged->reason) == own_reasons.end()) return Verdict::pass;
    exchange.refuse(logged->reason);
    return Verdict::replied;
  }

  /// Only a replay uses allowance.
  std::optional<Logged> logged;

  // What the filter found.
  std::string detail;
  std::string_view limit;
  std::string key;
  /// The verdict needs something that the log lacks.
  bool undecided = false;
};

/// One entry of a `filters` list: its options, and what it does. Once prepared, it is shared by all workers.
class Filter {
 public:
  /// What is known of who sent a request.
  enum class Identity { none, consumer, claims };

  static Identity needed_for(const http::Key& key) {
    using From = http::Attribute::Kind;
    return key.uses(From::claim)      ? Identity::claims
           : key.uses(From::consumer) ? Identity::consumer
                                      : Identity::none;
  }

  virtual ~Filter() = default;

  virtual void describe(config::Fields& fields) = 0;
  /// Runs once, after the whole config has been read without error.
  virtual void prepare(Context& /*context*/) {}

  virtual Verdict on_request(http::Exchange& /*exchange*/) const { return Verdict::pass; }
  /// Gives `pass` or `replied`. Once the exchange is stopped, it must end without waiting.
  virtual Task<Verdict> on_request_async(http::Exchange& /*exchange*/) const { co_return Verdict::pass; }
  /// Runs in place of `on_request` if a filter before this one has replied.
  virtual void on_skipped(http::Exchange& /*exchange*/) const {}
  /// Runs, in reverse order, for each filter that the request reached.
  virtual void on_response(http::Exchange& /*exchange*/) const {}

  /// A filter that waits, or acts outside the exchange, overrides this.
  virtual Verdict simulate(http::Exchange& exchange, Simulation& /*simulation*/) const {
    return on_request(exchange);
  }

  /// For a filter that answers preflights: whether a browser would go on to send the request.
  virtual bool grants(const http::Request& /*preflight*/) const { return false; }

  virtual Identity gives() const { return Identity::none; }
  virtual Identity needs() const { return Identity::none; }
  /// Another name, beside its type, for `skip_filters`.
  virtual std::string_view name() const { return {}; }
};

/// Refuses the request, for a filter to return.
inline Verdict refuse(http::Exchange& exchange, http::Reason reason, std::string_view detail) {
  exchange.refuse(reason, detail);
  return Verdict::replied;
}

inline Verdict give_up(http::Exchange& exchange) {
  exchange.refuse_as_stopped();
  return Verdict::replied;
}

/// Each filter's source file instantiates this, with the definition in make.hpp.
template <class T>
std::shared_ptr<Filter> make();

}  // namespace tidegate::filters
