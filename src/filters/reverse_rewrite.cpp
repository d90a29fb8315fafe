#include "tidegate/filters/reverse_rewrite.hpp"

#include "tidegate/routing/reverse_mapping.hpp"
#include "tidegate/telemetry/request_record.hpp"

namespace tidegate::filters {

namespace {

class ReverseRewrite final : public Filter {
 public:
  ReverseRewrite(const routing::Match& match, const routing::Rewrite& rewrite,
                 std::vector<std::string> endpoints)
      : match_(match), rewrite_(rewrite), endpoints_(std::move(endpoints)) {}

  void describe(config::Fields& /*fields*/) override {}

  void on_response(http::Exchange& exchange) const override {
    const telemetry::RequestRecord& record = telemetry::RequestRecord::of(exchange);
    const auto names_an_address = [](const http::Header& header) {
      return routing::ReverseMapping::maps(header.name);
    };
    if (exchange.response.origin != http::Response::Origin::upstream ||
        std::ranges::none_of(exchange.response.headers, names_an_address))
      return;
    std::vector<std::string_view> names(endpoints_.begin(), endpoints_.end());
    names.push_back(record.endpoint);
    routing::ReverseMapping(match_, rewrite_, names, exchange).apply();
  }

 private:
  const routing::Match& match_;
  const routing::Rewrite& rewrite_;
  std::vector<std::string> endpoints_;
};

}  // namespace

std::shared_ptr<Filter> make_reverse_rewrite(const routing::Match& match, const routing::Rewrite& rewrite,
                                             std::vector<std::string> endpoints) {
  return std::make_shared<ReverseRewrite>(match, rewrite, std::move(endpoints));
}

}  // namespace tidegate::filters
