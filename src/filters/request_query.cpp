#include "tidegate/filters/context.hpp"
#include "tidegate/filters/make.hpp"
#include "tidegate/routing/query_change.hpp"
#include "tidegate/telemetry/request_record.hpp"

namespace tidegate::filters {

/// A rewrite's `query` at a place in the list of filters, such as behind one that reads a key from the query.
class RequestQuery final : public Filter {
 public:
  void describe(config::Fields& fields) override { change_.describe(fields); }
  void prepare(Context& context) override { change_.prepare(context.parameters, context.reader); }

  Verdict on_request(http::Exchange& exchange) const override {
    exchange.request.target =
        change_.apply(exchange.request.target, telemetry::RequestRecord::of(exchange).route, exchange);
    return Verdict::pass;
  }

  CacheImpact cache_impact() const override { return {.edits_request = true, .sources = change_.sources()}; }

 private:
  routing::QueryChange change_;
};

template std::shared_ptr<Filter> make<RequestQuery>();

}  // namespace tidegate::filters
