#include "tidegate/ratelimit/rule.hpp"

#include <algorithm>

namespace tidegate::ratelimit {

Rule Rule::scaled_to(std::int64_t new_limit) const {
  const bool scales = is_bucket() && new_limit != unlimited;
  return {algorithm, per, new_limit,
          scales ? std::min(max_limit, (burst * new_limit + limit - 1) / limit) : burst, calendar};
}

Rule Rule::share(std::int64_t gateways, std::int64_t cost) const {
  if (limit == unlimited) return *this;
  return {algorithm, per, std::max(limit / gateways, is_bucket() ? 1 : cost),
          std::max(burst / gateways, std::min(burst, cost)), calendar};
}

}  // namespace tidegate::ratelimit
