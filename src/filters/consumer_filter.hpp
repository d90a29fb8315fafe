#pragma once

#include "auth_filter.hpp"

namespace tidegate::filters {

/// An auth filter that looks its callers up among the config's consumers, and has an `allow` list of them.
class ConsumerFilter : public AuthFilter {
 public:
  void prepare(Context& context) override {
    consumers_ = context.consumers;
    allowed_.insert(allow_.begin(), allow_.end());
  }

  Verdict admit(http::Exchange& exchange, const Check& check) const override {
    exchange.info.caller.replace_with(check.caller);
    return check_allowed(exchange);
  }

  CallerOrigins origins() const override { return {.consumers = true}; }
  bool is_as_strict_as(const Filter& other) const override {
    return is_narrower(allow_, dynamic_cast<const ConsumerFilter&>(other).allow_);
  }

 protected:
  template <class Format = config::Reference>
  void describe_allow(config::Fields& fields) {
    fields.add("allow", allow_, config::non_empty_list(Format("consumer")),
               "The consumers that may pass. By default, all.");
  }

  Verdict admit_logged(http::Exchange& exchange, Simulation& /*simulation*/) const override {
    look_up_logged_caller(exchange, *consumers_);
    return check_allowed(exchange);
  }

  std::shared_ptr<const auth::Consumers> consumers_;

 private:
  Verdict check_allowed(http::Exchange& exchange) const {
    if (allowed_.empty() || allowed_.contains(exchange.info.caller.consumer)) return Verdict::pass;
    return refuse(exchange, http::Reason::forbidden, "the consumer is not in the filter's allow list");
  }

  std::vector<std::string> allow_;
  TextSet allowed_;
};

}  // namespace tidegate::filters
