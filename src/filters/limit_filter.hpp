#pragma once

#include "tidegate/filters/context.hpp"
#include "tidegate/filters/filter.hpp"

namespace tidegate::filters {

/// The rate limits that a request has met, in order.
struct Charges final : http::Exchange::Attachment {
  struct Entry {
    const Filter* filter;
    ratelimit::Limit::Charge charge;
    bool shown;
  };

  /// A request that a limit refuses costs nothing under the others.
  static void refund(const http::Exchange& exchange);
  void reset() override { entries.clear(); }

  std::vector<Entry> entries;
};

/// What rate_limit and concurrency_limit share.
class LimitFilter : public Filter {
 public:
  Identity required_identity() const override;
  std::string_view name() const override { return allowance().name; }

 protected:
  virtual const ratelimit::AllowanceOptions& allowance() const = 0;

  /// Gives the limit a name if it has none, and checks its key against the route.
  static void prepare_allowance(ratelimit::AllowanceOptions& options, int& unnamed_count,
                                const Context& context);
  /// Does nothing for an empty key.
  void report_disagreement(std::string_view key, config::Position first, const Context& context) const;
  /// `type` keeps the allowances of the two filters apart.
  CallerUse caller_use_as(std::string_view type) const;
};

}  // namespace tidegate::filters
