#include "tidegate/auth/consumers.hpp"
#include "tidegate/filters/context.hpp"
#include "tidegate/filters/make.hpp"

namespace tidegate::filters {

/// Sends the `headers` of the caller's entry in `consumers`.
class ConsumerHeaders final : public Filter {
 public:
  void describe(config::Fields& /*fields*/) override {}

  void prepare(Context& context) override {
    consumers_ = context.consumers;
    if (consumers_->header_names().empty())
      context.reader.warn(context.place, "has no effect, since no consumer has headers");
  }

  Identity required_identity() const override { return Identity::consumer; }

  Verdict on_request(http::Exchange& exchange) const override {
    // A client must not supply one that its own consumer lacks.
    for (const std::string& name : consumers_->header_names())
      http::remove_with_lookalikes(exchange.request.headers, name);
    const http::Caller& caller = exchange.info.caller;
    const auto found = consumers_->headers().find(caller.consumer);
    if (!caller.is_listed || found == consumers_->headers().end()) return Verdict::pass;
    for (const auto& [name, value] : found->second) exchange.request.headers.add_borrowed(name, value);
    return Verdict::pass;
  }

  CacheImpact cache_impact() const override {
    const std::vector<std::string> names(consumers_->header_names().begin(),
                                         consumers_->header_names().end());
    return {.edits_request = true,
            .per_request_headers = names,
            .sources = {http::Attribute::parse("consumer")},
            .headers = names};
  }

 private:
  std::shared_ptr<const auth::Consumers> consumers_;
};

template std::shared_ptr<Filter> make<ConsumerHeaders>();

}  // namespace tidegate::filters
