#include <algorithm>

#include <fmt/format.h>

#include "auth_filter.hpp"
#include "tidegate/filters/make.hpp"

namespace tidegate::filters {

using http::Reason;

class Require final : public Filter {
 public:
  void describe(config::Fields& fields) override {
    using namespace config;
    fields.add("plans", plans_, List{Text{}}, "The caller's plan must be one of these.");
    fields.add("groups", groups_, List{Text{}}, "The caller must be in one of these.");
    fields.add("consumers", consumers_, List{Reference("consumer")},
               "The caller must be one of these of the config's consumers.");
    fields.add("not_groups", not_groups_, List{Text{}}, "The caller must be in none of these.");
    fields.add("not_consumers", not_consumers_, List{Reference("consumer")},
               "The caller must be none of these.");
    fields.add("claims", claims_, Map{Text{}, OneOrMore{Text{}}},
               "Claims, each of which must be or hold one of its values.");
    if (!fields.checking()) return;
    if (plans_.empty() && groups_.empty() && consumers_.empty() && claims_.empty() && !excludes())
      fields.error({}, "needs plans, groups, consumers or claims, or not_groups or not_consumers");
    consumer_set_.insert(consumers_.begin(), consumers_.end());
    excluded_consumers_.insert(not_consumers_.begin(), not_consumers_.end());
  }

  bool authenticates() const override { return true; }
  Identity required_identity() const override {
    return claims_.empty() ? Identity::consumer : Identity::claims;
  }
  CallerUse caller_use() const override { return {.plans = plans_, .groups = groups_}; }

  bool is_as_strict_as(const Filter& other) const override {
    const auto& theirs = dynamic_cast<const Require&>(other);
    const auto is_demanded = [&](const auto& claim) {
      return std::ranges::any_of(claims_, [&](const auto& own) {
        return own.first == claim.first && is_narrower(own.second, claim.second);
      });
    };
    return includes_all(not_groups_, theirs.not_groups_) &&
           includes_all(not_consumers_, theirs.not_consumers_) && is_narrower(plans_, theirs.plans_) &&
           is_narrower(groups_, theirs.groups_) && is_narrower(consumers_, theirs.consumers_) &&
           std::ranges::all_of(theirs.claims_, is_demanded);
  }

  Verdict on_request(http::Exchange& exchange) const override {
    const std::string unmet = first_unmet(exchange.info.caller);
    return unmet.empty() ? Verdict::pass : forbid(exchange, unmet);
  }

  Verdict simulate(http::Exchange& exchange, Simulation& simulation) const override {
    const http::Caller& caller = exchange.info.caller;
    if (!caller.is_unknown && (!simulation.logged || (claims_.empty() && !caller.consumer.empty())))
      return on_request(exchange);
    simulation.detail = "depends on who the caller is";
    const Verdict verdict = simulation.as_logged(exchange, {Reason::forbidden});
    simulation.undecided = verdict == Verdict::pass;
    return verdict;
  }

 private:
  bool excludes() const { return !not_groups_.empty() || !not_consumers_.empty(); }

  std::string first_unmet(const http::Caller& caller) const {
    if (excludes() && caller.consumer.empty()) return "needs a consumer";
    if (excluded_consumers_.contains(caller.consumer)) return "the consumer is excluded";
    if (const auto group = std::ranges::find_first_of(not_groups_, caller.groups); group != not_groups_.end())
      return fmt::format("the group {} is excluded", *group);
    if (!plans_.empty() && std::ranges::find(plans_, caller.plan) == plans_.end())
      return fmt::format("needs the plan {}", fmt::join(plans_, " or "));
    if (!groups_.empty() && std::ranges::find_first_of(groups_, caller.groups) == groups_.end())
      return fmt::format("needs the group {}", fmt::join(groups_, " or "));
    if (!consumers_.empty() && !(caller.is_listed && consumer_set_.contains(caller.consumer)))
      return "the caller is not one of the required consumers";
    for (const auto& claim : claims_) {
      if (caller.claims == nullptr || !caller.claims->has_any(claim.first, claim.second))
        return fmt::format("needs a token with the required {}", claim.first);
    }
    return {};
  }

  std::vector<std::string> plans_;
  std::vector<std::string> groups_;
  std::vector<std::string> consumers_;
  config::Named<std::vector<std::string>> claims_;
  TextSet consumer_set_;
  std::vector<std::string> not_groups_;
  std::vector<std::string> not_consumers_;
  TextSet excluded_consumers_;
};

template std::shared_ptr<Filter> make<Require>();

}  // namespace tidegate::filters
