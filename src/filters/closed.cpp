#include "tidegate/filters/filter.hpp"
#include "tidegate/filters/make.hpp"

namespace tidegate::filters {

/// Keeps a route from serving while it lacks something, such as an access rule.
class Closed final : public Filter {
 public:
  void describe(config::Fields& fields) override {
    fields.require("why", why_, config::Text{}, "For the access log and explain. Clients do not see it.");
  }

  Verdict on_request(http::Exchange& exchange) const override {
    return refuse(exchange, http::Reason::route_closed, why_);
  }

  /// So that `diff` counts its removal as less authentication.
  bool authenticates() const override { return true; }
  CacheImpact cache_impact() const override { return {.controls_access = true}; }

 private:
  std::string why_;
};

template std::shared_ptr<Filter> make<Closed>();

}  // namespace tidegate::filters
