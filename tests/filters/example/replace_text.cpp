#include <boost/algorithm/string/replace.hpp>

#include "tidegate/filters/make.hpp"
#include "tidegate/http/whole_body.hpp"

namespace tidegate::filters {

class ReplaceText final : public WrappingFilter {
 public:
  void describe(config::Fields& fields) override {
    fields.require("from", from_, config::Text{}, "The text to look for.");
    fields.require("to", to_, config::Text{}, "What takes its place.");
    fields.add("max_body", max_body_, config::Size{}, "A larger reply is a 502.");
  }

  Task<> handle(http::Exchange& exchange, Next next) const override {
    exchange.request.headers.remove("Accept-Encoding");
    exchange.request.headers.remove("Range");
    co_await next();
    if (exchange.response.status != 200 || !exchange.response.body) co_return;

    std::optional<std::string> body = co_await http::read_response_body(exchange, max_body_);
    if (!body) co_return;  // The exchange holds a refusal that says why.
    boost::replace_all(*body, from_, to_);
    exchange.response.headers.remove("ETag");
    http::set_response_body(exchange, std::move(*body));
  }

 private:
  std::string from_;
  std::string to_;
  std::uint64_t max_body_ = 1024 * 1024;
};

template std::shared_ptr<Filter> make<ReplaceText>();

}  // namespace tidegate::filters
