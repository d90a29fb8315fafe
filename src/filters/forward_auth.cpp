#include <forward_list>

#include <fmt/format.h>

#include "auth_filter.hpp"
#include "tidegate/filters/make.hpp"
#include "tidegate/routing/match.hpp"
#include "tidegate/upstream/subrequest.hpp"

namespace tidegate::filters {

using http::Reason;
using From = CredentialPlace::From;
using Result = Check::Result;

class ForwardAuth final : public AuthFilter {
 public:
  void describe(config::Fields& fields) override {
    using namespace config;
    const Checked header(http::checked_settable_header);
    fields.require("upstream", upstream_, Reference("upstream"), "The service that decides.");
    fields.add("path", path_, Checked(routing::checked_path), "What is asked for there, with GET.");
    fields.add("copy_headers", copy_headers_, List{header},
               "Headers of a 2xx reply that the request takes on. The client's own are removed.");
    fields.add("reply_headers", reply_headers_, List{header}, "Headers of a 2xx reply that the client gets.");
    fields.add("consumer_header", consumer_header_, header,
               "The header of a 2xx reply that names the caller.");
    fields.add("plan_header", plan_header_, header, "The one that gives the caller's plan.");
    fields.add("groups_header", groups_header_, header, "The one that lists the caller's groups.");
    fields.add("credentials", credentials_, http::Key::format(),
               "For optional and any_of: where the service looks. By default, header:Authorization and "
               "header:Cookie.");
    describe_optional(fields);
    if (!fields.checking()) return;
    for (const http::Attribute& place : credentials_) {
      if (place.kind != From::header && place.kind != From::cookie && place.kind != From::query)
        fields.error("credentials", "takes header:NAME, cookie:NAME and query:NAME");
    }
  }

  void prepare(Context& context) override {
    upstream_client_ = context.upstream_client(upstream_);
    for (const http::Attribute& place : credentials_) places_.add(place.kind, place.name);
    places_.hide_in_log(context);
    if (credentials_.empty()) {
      for (const char* name : {"Authorization", "Cookie"}) places_.add(From::header, name);
    }
    service_headers_ = copy_headers_;
    for (const std::string* name : {&consumer_header_, &plan_header_, &groups_header_}) {
      if (!name->empty()) service_headers_.push_back(*name);
    }
  }

  Identity provided_identity() const override {
    return names_callers() ? Identity::consumer : Identity::none;
  }
  CallerOrigins origins() const override {
    return {.trusted_names = !consumer_header_.empty(),
            .plans = !plan_header_.empty(),
            .groups = !groups_header_.empty()};
  }
  bool is_as_strict_as(const Filter& other) const override {
    const auto& theirs = dynamic_cast<const ForwardAuth&>(other);
    return upstream_ == theirs.upstream_ && path_ == theirs.path_;
  }

  std::vector<std::string> reserved_headers() const override {
    return names_callers() ? service_headers_ : std::vector<std::string>();
  }

  bool replay_relayed(http::Exchange& exchange, const Simulation& simulation) const override {
    if (!simulation.logged.value().was_intercepted) return false;
    exchange.reply(302);
    return true;
  }

  Check verify(http::Exchange& exchange) const override {
    // A service may go by anything, such as the client's address.
    const bool asks = !is_optional || places_.find_in(exchange.request).place != nullptr;
    return {asks ? Result::pending : Result::absent, "no credential for the auth service"};
  }

  Task<Check> verify_async(http::Exchange& exchange) const override {
    const auto call =
        std::make_unique<upstream::Subrequest>("forward_auth", upstream_client_.value(), exchange);
    make_auth_request(call->fetch.exchange().request, exchange);
    call->start(false, [&exchange] { exchange.wake(); });
    while (!call->fetch.finished()) {
      if (exchange.stopped()) co_return Check{};
      co_await exchange.wait();
    }
    co_return take_answer(call->fetch, exchange);
  }

  Check verify_offline(http::Exchange& exchange, Simulation& simulation) const override {
    if (const Check check = verify(exchange); check.result == Result::absent) return check;
    simulation.detail = fmt::format("asks {} at {}", upstream_, path_);
    return {Result::verified, {}, {}, verified_credential(exchange), {.is_unknown = true}};
  }

  Verdict simulate(http::Exchange& exchange, Simulation& simulation) const override {
    if (!simulation.logged) return AuthFilter::simulate(exchange, simulation);
    return replay_relayed(exchange, simulation) ? Verdict::replied : admit_logged(exchange, simulation);
  }

  Verdict admit(http::Exchange& exchange, const Check& check) const override {
    auto& answer = state<Answer>(exchange);
    answer.is_admitted = true;
    for (const std::string& name : service_headers_)
      http::remove_with_lookalikes(exchange.request.headers, name);
    for (const std::string& name : copy_headers_) {
      exchange.request.headers.remove(name);
      copy(name, answer.headers, exchange.request.headers);
    }
    if (names_callers()) take_on(exchange, check.caller);
    return Verdict::pass;
  }

  Verdict reject(http::Exchange& exchange, const Check& check) const override {
    const Answer* answer = exchange.find_state<Answer>(this);
    if (answer == nullptr || answer->status == 0) return AuthFilter::reject(exchange, check);
    exchange.reply(answer->status, answer->body);
    exchange.response.headers = answer->headers;
    if (answer->status == 401 || answer->status == 403) {
      exchange.failure = {answer->status == 401 ? Reason::unauthorized : Reason::forbidden,
                          std::string(check.detail)};
      exchange.response.headers.set("Tidegate-Reason", http::info(exchange.failure.reason).name);
    }
    return Verdict::replied;
  }

  void remove_credentials(http::Exchange& exchange, const Credential& kept) const override {
    AuthFilter::remove_credentials(exchange, kept);
    const bool keeps_header = kept.place != nullptr && kept.place->from == From::header;
    for (const std::string& name : service_headers_) {
      if (!keeps_header || !iequals(name, kept.place->name))
        http::remove_with_lookalikes(exchange.request.headers, name);
    }
  }

  void on_response(http::Exchange& exchange) const override {
    const Answer* answer = reply_headers_.empty() ? nullptr : exchange.find_state<Answer>(this);
    if (answer == nullptr || !answer->is_admitted) return;
    for (const std::string& name : reply_headers_) {
      if (!iequals(name, "Set-Cookie") && answer->headers.find(name)) exchange.response.headers.remove(name);
      copy(name, answer->headers, exchange.response.headers);
    }
  }

 private:
  /// What the service has said of one request.
  struct Answer {
    /// 0 if it has said nothing.
    int status = 0;
    http::Headers headers;
    std::string body;
    bool is_admitted = false;
    /// A list for each time that the filter ran, since a caller has a view of it.
    std::forward_list<std::vector<std::string_view>> groups;
  };

  static void copy(std::string_view name, const http::Headers& from, http::Headers& to) {
    for (const http::Header& header : from) {
      if (iequals(header.name, name)) to.add(name, header.value);
    }
  }

  /// The service does not say which credential it went by, so it vouches for one only if it has one place.
  Credential verified_credential(const http::Exchange& exchange) const {
    return credentials_.size() == 1 ? places_.find_in(exchange.request) : Credential{};
  }

  void take_on(http::Exchange& exchange, const http::Caller& found) const {
    http::Caller& caller = exchange.info.caller;
    if (!found.consumer.empty()) return exchange.info.caller.replace_with(found);
    // It speaks of the caller whom an earlier filter has found.
    if (!plan_header_.empty()) caller.plan = found.plan;
    if (!groups_header_.empty()) caller.groups = found.groups;
    caller.is_unknown |= found.is_unknown;
  }

  bool names_callers() const { return service_headers_.size() > copy_headers_.size(); }

  // The service may go by anything in the request.
  std::string_view proof_in(const http::Exchange& /*exchange*/, const Check& /*check*/) const override {
    return {};
  }

  Verdict admit_logged(http::Exchange& exchange, Simulation& simulation) const override {
    if (!groups_header_.empty()) exchange.info.caller.is_unknown = true;
    return simulation.as_logged(exchange,
                                {Reason::unauthorized, Reason::forbidden, Reason::auth_unavailable});
  }

  void make_auth_request(http::Request& question, const http::Exchange& exchange) const {
    http::Headers& headers = question.headers;
    // The service gets Authorization and Cookie as they came, even if it replaces them.
    for (const std::string& name : service_headers_) {
      const http::Field field = http::field_of(name);
      if (field != http::Field::authorization && field != http::Field::cookie)
        http::remove_with_lookalikes(headers, name);
    }
    const std::string_view sent = exchange.request.target;
    for (const std::string_view name : {"X-Forwarded-Method", "X-Forwarded-Uri"})
      http::remove_with_lookalikes(headers, name);
    headers.remove_any(http::set_of(http::Field::content_length, http::Field::content_type));
    headers.set("X-Forwarded-Method", question.method);
    // The path as routes see it, so that no other spelling of it gets past the service's rules.
    headers.set("X-Forwarded-Uri",
                headers.text.join({exchange.info.path, sent.substr(std::min(sent.find('?'), sent.size()))}));
    question.method = "GET";
    question.target = path_;
    question.length.reset();
  }

  Check take_answer(const http::Fetch& fetch, http::Exchange& exchange) const {
    auto& answer = state<Answer>(exchange);
    answer.status = fetch.failure() ? 0 : fetch.response().status;
    if (fetch.failure())
      return {Result::unavailable, exchange.keep(fmt::format("{}: {}", upstream_, fetch.failure().detail))};
    answer.headers = fetch.response().headers;
    if (answer.status / 100 == 2)
      return {Result::verified, {}, {}, verified_credential(exchange), caller_in(answer, exchange)};
    answer.body = fetch.body();
    if (answer.status >= 500)
      return {Result::unavailable, exchange.keep(fmt::format("{}: status {}", upstream_, answer.status))};
    return {answer.status / 100 == 3 ? Result::redirected : Result::wrong,
            exchange.keep(upstream_ + " refused it"),
            exchange.keep(answer.headers.joined("WWW-Authenticate").value_or(""))};
  }

  http::Caller caller_in(Answer& answer, const http::Exchange& exchange) const {
    if (!names_callers()) return {};
    const auto value_of = [&](const std::string& name) {
      return exchange.keep(answer.headers.joined(name).value_or(""));
    };
    std::vector<std::string_view>& groups = answer.groups.emplace_front();
    for (std::string_view rest = value_of(groups_header_); !rest.empty();) {
      if (const std::string_view group = trim(take_until(rest, ',')); !group.empty()) groups.push_back(group);
    }
    return {value_of(consumer_header_), value_of(plan_header_), {}, groups};
  }

  std::string upstream_;
  std::string path_ = "/";
  std::vector<std::string> copy_headers_;
  std::vector<std::string> reply_headers_;
  std::string consumer_header_;
  std::string plan_header_;
  std::string groups_header_;
  std::vector<http::Attribute> credentials_;
  /// Those that only the service may set.
  std::vector<std::string> service_headers_;
  std::optional<upstream::UpstreamClient> upstream_client_;
};

template std::shared_ptr<Filter> make<ForwardAuth>();

}  // namespace tidegate::filters
