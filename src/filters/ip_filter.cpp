#include "tidegate/filters/make.hpp"

namespace tidegate::filters {

class IpFilter final : public Filter {
 public:
  void describe(config::Fields& fields) override {
    using namespace config;
    fields.add("allow", allow_, non_empty_list(Parsed<net::Cidr>{}),
               "Only these addresses and CIDRs pass. By default, all do.");
    fields.add("deny", deny_, List{Parsed<net::Cidr>{}}, "These are refused, even if they are allowed.");
    if (fields.checking() && !fields.has("allow") && !fields.has("deny"))
      fields.error({}, "needs allow, deny or both");
  }

  Verdict on_request(http::Exchange& exchange) const override {
    const net::Ip& client = exchange.info.client;
    if (net::any_contains(deny_, client))
      return refuse(exchange, http::Reason::forbidden, "the client's address is denied");
    if (allow_.empty() || net::any_contains(allow_, client)) return Verdict::pass;
    return refuse(exchange, http::Reason::forbidden, "the client's address is not allowed");
  }

  CacheImpact cache_impact() const override { return {.controls_access = true}; }

 private:
  std::vector<net::Cidr> allow_;
  std::vector<net::Cidr> deny_;
};

template std::shared_ptr<Filter> make<IpFilter>();

}  // namespace tidegate::filters
