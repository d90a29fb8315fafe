#include "tidegate/ratelimit/concurrency_limit.hpp"

#include <fmt/format.h>

#include "limit_filter.hpp"
#include "tidegate/filters/make.hpp"

namespace tidegate::filters {

using http::Reason;

namespace {

constexpr auto by_network = http::Key::Ipv6::network;

/// What a request holds until its reply has ended.
struct Slots final : http::Exchange::Attachment {
  ~Slots() override { release(); }
  void reset() override { release(); }
  void abandon() override { release(); }

  void release() {
    for (const auto& [in_flight, key] : held) in_flight->release(key);
    held.clear();
  }

  std::vector<std::pair<std::shared_ptr<ratelimit::InFlight>, Hash128>> held;
};

/// Frees the slots just before the end of the reply is sent, so that a client that has it finds them free, on
/// whichever worker it asks next.
class SlotHoldingBody final : public http::BodyWrapper {
 public:
  SlotHoldingBody(http::BodyPtr body, std::optional<std::uint64_t> length, Slots& slots)
      : BodyWrapper(std::move(body)), left_(length.value_or(UINT64_MAX)), slots_(slots) {}

  http::Piece peek(net::Job& reader) override {
    const http::Piece piece = inner().peek(reader);
    if (piece.state != http::Piece::State::more || piece.bytes.size() >= left_) slots_.release();
    return piece;
  }

  void consume(std::size_t count) override {
    left_ -= count;
    inner().consume(count);
  }

  std::size_t splice_into(net::Stream& sink) override {
    const std::size_t count = inner().splice_into(sink);
    if ((left_ -= count) == 0) slots_.release();
    return count;
  }

  bool end_with(const http::Failure& cause) override { return inner().end_with(cause); }
  bool guarantees_length(std::optional<std::uint64_t> length) const override {
    return inner().guarantees_length(length);
  }

 private:
  std::uint64_t left_;
  Slots& slots_;
};

}  // namespace

class ConcurrencyLimit final : public LimitFilter {
 public:
  void describe(config::Fields& fields) override {
    fields.require("limit", options_.limit, config::Integer{1, ratelimit::max_limit},
                   "How many requests each key may have in flight on this gateway.");
    options_.describe_keys(fields);
    if (fields.checking()) options_.check_keys(fields);
  }

  void prepare(Context& context) override {
    prepare_allowance(options_, context.unnamed_concurrency_limits, context);
    std::shared_ptr<const ratelimit::ConcurrencyLimit>& named = context.concurrency_limits[options_.name];
    if (!named) {
      const auto in_flight = context.state.keep<ratelimit::InFlight>("in flight " + options_.name);
      named = std::make_shared<ratelimit::ConcurrencyLimit>(
          ratelimit::ConcurrencyLimit{options_, in_flight, context.place.at});
    }
    limit_ = named;
    report_disagreement(options_.disagreement(limit_->options), limit_->at, context);
  }

  CallerUse caller_use() const override { return caller_use_as("concurrency_limit"); }

  Verdict on_request(http::Exchange& exchange) const override {
    const Hash128 key = options_.key.hash(exchange, by_network);
    auto& held = exchange.attach<Slots>().held;
    // Two filters of one name, or a second pass, make no second request.
    if (std::ranges::find(held, std::pair(limit_->in_flight, key)) != held.end()) return Verdict::pass;
    if (limit_->in_flight->try_acquire(key, limit_->allowances.limit_for(key, exchange.info.caller.plan))) {
      held.emplace_back(limit_->in_flight, key);
      return Verdict::pass;
    }
    Charges::refund(exchange);
    exchange.refuse(Reason::concurrency_limited, "limit " + options_.name);
    exchange.response.headers.add("Retry-After", "1");
    return Verdict::replied;
  }

  void on_response(http::Exchange& exchange) const override {
    auto& slots = exchange.attach<Slots>();
    http::Response& response = exchange.response;
    // The outermost one speaks for all.
    if (slots.held.empty() || slots.held.front().first != limit_->in_flight || response.status == 101) return;
    if (!response.body || response.length == 0) return slots.release();
    response.body = http::make_body<SlotHoldingBody>(std::move(response.body), response.length, slots);
  }

  Verdict simulate(http::Exchange& exchange, Simulation& simulation) const override {
    // The log does not tell which requests would overlap under another config.
    if (simulation.logged) return simulation.as_logged(exchange, {Reason::concurrency_limited});
    const Hash128 key = options_.key.hash(exchange, by_network);
    const std::int64_t limit = limit_->allowances.limit_for(key, exchange.info.caller.plan);
    const std::int64_t count = limit_->in_flight->count_of(key);
    simulation.limit = options_.name;
    simulation.key = options_.key.value(exchange, by_network);
    simulation.detail =
        fmt::format("{} in flight by {}, {} now", ratelimit::limit_text(limit), options_.key.text(), count);
    return count < limit ? Verdict::pass : refuse(exchange, Reason::concurrency_limited, simulation.detail);
  }

 private:
  const ratelimit::AllowanceOptions& allowance() const override { return options_; }

  ratelimit::AllowanceOptions options_;
  std::shared_ptr<const ratelimit::ConcurrencyLimit> limit_;
};

template std::shared_ptr<Filter> make<ConcurrencyLimit>();

}  // namespace tidegate::filters
