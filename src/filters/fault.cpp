#include "tidegate/base/random.hpp"
#include "tidegate/filters/make.hpp"

namespace tidegate::filters {

class Fault final : public Filter {
 public:
  void describe(config::Fields& fields) override {
    using namespace config;
    fields.add("delay", delay_, Optional{Span{1ms, 1h}}, "How long to hold the request.");
    fields.add("status", status_, Optional{Integer{400, 599}},
               "The status to answer with. Without it, the request goes on.");
    fields.add("percent", percent_, Real{0, 100}, "How many of the requests are hit.");
    if (fields.checking() && !delay_ && !status_) fields.error({}, "needs a delay, a status or both");
  }

  Verdict on_request(http::Exchange& exchange) const override {
    if (!thread_random().percent(percent_)) return Verdict::pass;
    return delay_ ? Verdict::wait : inject(exchange);
  }

  bool sets_own_deadline() const override { return true; }

  Task<Verdict> on_request_async(http::Exchange& exchange) const override {
    co_await exchange.sleep_until(net::now() + delay_.value());
    co_return exchange.stopped() ? refuse_stopped(exchange) : inject(exchange);
  }

  Verdict simulate(http::Exchange& exchange, Simulation& simulation) const override {
    simulation.detail = fmt::format("hits {}% of requests", percent_);
    return percent_ == 100 ? inject(exchange)
                           : simulation.as_logged(exchange, {http::Reason::fault_injected});
  }

 private:
  Verdict inject(http::Exchange& exchange) const {
    if (!status_) return Verdict::pass;
    exchange.refuse(http::Reason::fault_injected, {}, *status_);
    return Verdict::replied;
  }

  std::optional<Duration> delay_;
  std::optional<int> status_;
  double percent_ = 100;
};

template std::shared_ptr<Filter> make<Fault>();

}  // namespace tidegate::filters
