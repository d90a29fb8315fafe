#include "limit_filter.hpp"

#include <fmt/format.h>

namespace tidegate::filters {

using From = http::Attribute::Kind;

void Charges::refund(const http::Exchange& exchange) {
  if (auto* charges = exchange.attached<Charges>()) {
    for (Entry& earlier : charges->entries) earlier.charge.limit->refund(earlier.charge);
  }
}

Filter::Identity LimitFilter::required_identity() const {
  return std::max(needed_for(allowance().key),
                  allowance().plans.empty() ? Identity::none : Identity::consumer);
}

void LimitFilter::prepare_allowance(ratelimit::AllowanceOptions& options, int& unnamed_count,
                                    const Context& context) {
  if (options.name.empty()) {
    options.name = context.route.empty() ? "global" : context.route;
    if (++unnamed_count > 1) options.name += fmt::format("-{}", unnamed_count);
  }
  for (const http::Attribute& part : options.key.parts) {
    if (part.kind == From::param && !context.parameters.contains(part.name))
      context.error("key", fmt::format("the route's match has no parameter {{{}}}", part.name));
  }
}

void LimitFilter::report_disagreement(std::string_view key, config::Position first,
                                      const Context& context) const {
  if (key.empty()) return;
  context.error(key, fmt::format("differs from that of another limit named \"{}\"; limits of one name "
                                 "must agree, and the other is {}",
                                 name(), context.reader.locate(first, context.place.at)));
}

CallerUse LimitFilter::caller_use_as(std::string_view type) const {
  const ratelimit::AllowanceOptions& options = allowance();
  CallerUse use;
  for (const auto& plan : options.plans) use.plans.push_back(plan.first);
  if (options.key.uses(From::consumer)) use.allowance = fmt::format("{} {}", type, options.name);
  if (options.key.text() == "consumer") {
    for (const auto& consumer : options.overrides) use.consumers.push_back(consumer.first);
  }
  return use;
}

}  // namespace tidegate::filters
