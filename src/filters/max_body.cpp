#include "tidegate/filters/make.hpp"

namespace tidegate::filters {

namespace {

constexpr std::string_view too_large = "the body is larger than max_body";

class BoundedBody final : public http::BodyWrapper {
 public:
  BoundedBody(http::Exchange& exchange, std::uint64_t bound)
      : BodyWrapper(std::move(exchange.request.body)), exchange_(exchange), left_(bound) {}

  http::Piece peek(net::Job& reader) override {
    const http::Piece piece = BodyWrapper::peek(reader);
    exceeded_ |= piece.bytes.size() > left_;
    if (!exceeded_) return piece;
    exchange_.stop(http::Reason::body_too_large, too_large);
    return {{}, http::Piece::State::failed};
  }

  void consume(std::size_t count) override {
    left_ -= count;
    BodyWrapper::consume(count);
  }

  http::Failure failure() const override {
    return exceeded_ ? http::Failure{http::Reason::body_too_large, std::string(too_large)}
                     : BodyWrapper::failure();
  }

 private:
  http::Exchange& exchange_;
  std::uint64_t left_;
  bool exceeded_ = false;
};

}  // namespace

class MaxBody final : public Filter {
 public:
  void describe(config::Fields& fields) override {
    fields.require("size", size_, config::Size{}, "The most that a request's body may hold.");
  }

  Verdict on_request(http::Exchange& exchange) const override {
    http::Request& request = exchange.request;
    if (request.length.value_or(0) > size_) return refuse(exchange, http::Reason::body_too_large, too_large);
    if (request.body && !request.length) request.body = http::make_body<BoundedBody>(exchange, size_);
    return Verdict::pass;
  }

  Verdict simulate(http::Exchange& exchange, Simulation& simulation) const override {
    simulation.detail = fmt::format("at most {} bytes", size_);
    return simulation.logged ? simulation.as_logged(exchange, {http::Reason::body_too_large})
                             : on_request(exchange);
  }

 private:
  std::uint64_t size_ = 0;
};

template std::shared_ptr<Filter> make<MaxBody>();

}  // namespace tidegate::filters
