#include "auth.hpp"
#include "tidegate/filters/make.hpp"
#include "tidegate/routing/match.hpp"
#include "tidegate/upstream/subrequest.hpp"

namespace tidegate::filters {

using http::Reason;

class ForwardAuth final : public Filter {
 public:
  void describe(config::Fields& fields) override {
    using namespace config;
    fields.require("upstream", upstream_, Reference("upstream"), "The service that decides.");
    fields.add("path", path_, Checked(routing::checked_path), "What is asked for there, with GET.");
    fields.add("copy_headers", copy_headers_, List{Checked(http::checked_settable_header)},
               "Headers of a 2xx reply that the request takes on. The client's own are removed.");
  }

  void prepare(Context& context) override { upstream_client_ = context.upstream_client(upstream_); }

  bool authenticates() const override { return true; }
  bool is_as_strict_as(const Filter& other) const override {
    const auto& theirs = dynamic_cast<const ForwardAuth&>(other);
    return upstream_ == theirs.upstream_ && path_ == theirs.path_;
  }

  Verdict on_request(http::Exchange& exchange) const override {
    // The service gets Authorization and Cookie as they came, even if it replaces them.
    for (const std::string& name : copy_headers_) {
      const http::Field field = http::field_of(name);
      if (field != http::Field::authorization && field != http::Field::cookie)
        remove_with_lookalikes(exchange.request.headers, name);
    }
    return Verdict::wait;
  }

  bool sets_own_deadline() const override { return true; }

  Task<Verdict> on_request_async(http::Exchange& exchange) const override {
    const auto call = std::make_unique<upstream::Subrequest>(upstream_client_.value(), exchange);
    make_auth_request(call->fetch.exchange().request, exchange);
    call->start(false, [&exchange] { exchange.wake(); });
    while (!call->fetch.finished()) {
      if (exchange.stopped()) co_return refuse_stopped(exchange);
      co_await exchange.wait();
    }
    co_return take_answer(call->fetch, exchange);
  }

  Verdict simulate(http::Exchange& exchange, Simulation& simulation) const override {
    on_request(exchange);
    simulation.detail = fmt::format("asks {} at {}", upstream_, path_);
    return simulation.as_logged(exchange,
                                {Reason::unauthorized, Reason::forbidden, Reason::auth_unavailable});
  }

 private:
  void make_auth_request(http::Request& question, const http::Exchange& exchange) const {
    http::Headers& headers = question.headers;
    const std::string_view sent = exchange.request.target;
    for (const std::string_view name : {"X-Forwarded-Method", "X-Forwarded-Uri"})
      remove_with_lookalikes(headers, name);
    headers.remove_any(http::set_of(http::Field::content_length, http::Field::content_type));
    headers.set("X-Forwarded-Method", question.method);
    // The path as routes see it, so that no other spelling of it gets past the service's rules.
    headers.set("X-Forwarded-Uri",
                headers.text.join({exchange.info.path, sent.substr(std::min(sent.find('?'), sent.size()))}));
    question.method = "GET";
    question.target = path_;
    question.length.reset();
  }

  Verdict take_answer(const http::Fetch& fetch, http::Exchange& exchange) const {
    if (fetch.failure())
      return refuse(exchange, Reason::auth_unavailable,
                    fmt::format("{}: {}", upstream_, fetch.failure().detail));
    const http::Response& answer = fetch.response();
    if (answer.status / 100 == 2) {
      for (const std::string& name : copy_headers_) {
        exchange.request.headers.remove(name);
        for (const http::Header& header : answer.headers) {
          if (iequals(header.name, name)) exchange.request.headers.add(name, header.value);
        }
      }
      return Verdict::pass;
    }
    exchange.reply(answer.status, fetch.body());
    exchange.response.headers = answer.headers;
    if (answer.status == 401 || answer.status == 403) {
      exchange.failure = {answer.status == 401 ? Reason::unauthorized : Reason::forbidden,
                          upstream_ + " refused it"};
      exchange.response.headers.set("Tidegate-Reason", http::info(exchange.failure.reason).name);
    }
    return Verdict::replied;
  }

  std::string upstream_;
  std::string path_ = "/";
  std::vector<std::string> copy_headers_;
  std::optional<upstream::UpstreamClient> upstream_client_;
};

template std::shared_ptr<Filter> make<ForwardAuth>();

}  // namespace tidegate::filters
