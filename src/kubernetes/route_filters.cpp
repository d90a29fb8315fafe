#include "route_filters.hpp"

#include <fmt/format.h>

#include "tidegate/base/random.hpp"
#include "tidegate/routing/rewrite.hpp"

namespace tidegate::kubernetes {

using filters::Verdict;

namespace {

class Refusal final : public filters::Filter {
 public:
  Refusal(http::Reason reason, std::string why, double percent)
      : reason_(reason), why_(std::move(why)), percent_(percent) {}

  void describe(config::Fields& fields) override {
    fields.add("why", why_, config::Text{}, "For the access log and explain.");
    fields.add("percent", percent_, config::Real{0, 100}, "How many of the requests are refused.");
  }

  Verdict on_request(http::Exchange& exchange) const override {
    return thread_random().percent(percent_) ? filters::refuse(exchange, reason_, why_) : Verdict::pass;
  }

  Verdict simulate(http::Exchange& exchange, filters::Simulation& simulation) const override {
    if (percent_ == 100) return on_request(exchange);
    simulation.detail = fmt::format("{:.3g}% of the requests, since {}", percent_, why_);
    return Verdict::pass;
  }

 private:
  http::Reason reason_;
  std::string why_;
  double percent_;
};

class HttpsRedirect final : public filters::Filter {
 public:
  explicit HttpsRedirect(int port) : redirect_{.scheme = routing::Redirect::Scheme::https, .port = port} {}

  void describe(config::Fields& fields) override { redirect_.describe(fields); }

  Verdict on_request(http::Exchange& exchange) const override {
    if (exchange.info.tls || exchange.request.is_forwarded_as_https()) return Verdict::pass;
    // The route may have rewritten it.
    exchange.request.target = exchange.info.target;
    redirect_.reply(any_, exchange);
    return Verdict::replied;
  }

 private:
  routing::Redirect redirect_;
  routing::Match any_;
};

}  // namespace

filters::Entry make_refusal(http::Reason reason, std::string why, double percent) {
  return {"refusal", std::make_shared<Refusal>(reason, std::move(why), percent)};
}

filters::Entry make_https_redirect(int port) {
  return {"https_redirect", std::make_shared<HttpsRedirect>(port)};
}

}  // namespace tidegate::kubernetes
