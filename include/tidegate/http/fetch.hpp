#pragma once

#include <functional>
#include <string>

#include "tidegate/http/exchange.hpp"
#include "tidegate/http/pool.hpp"

namespace tidegate::http {

/// A request that the gateway makes for itself, whose reply is gathered whole.
class Fetch final : public Requester {
 public:
  struct Limits {
    Duration timeout;
    std::size_t max_body;
    /// Whether a longer body is cut short. Otherwise it is a failure.
    bool truncate = false;
  };

  Fetch() : exchange_(Exchange::create(*this)) {}

  /// Fill in its request before starting.
  Exchange& exchange() { return *exchange_; }
  const Request& request() const { return exchange_->request; }
  void set_body(std::string_view text) { borrow_body(exchange_->keep(text)); }
  /// The text must outlive the fetch.
  void borrow_body(std::string_view text);

  /// `done` runs later on this worker, unless the fetch is destroyed first, and may destroy it.
  void start(Handler& handler, Limits limits, std::function<void()> done);

  /// Sends it straight over a pool.
  void start(std::shared_ptr<Pool> pool, Limits limits, std::function<void()> done);

  bool finished() const { return finished_; }

  // Once it has finished.
  const Failure& failure() const { return failure_; }
  const Response& response() const { return exchange_->response; }
  const std::string& body() const { return body_; }
  /// Where a gRPC reply has its status: in its trailers, or in a head that is all of it.
  const Headers& grpc_trailers() const {
    return response().headers.has(Field::grpc_status) ? response().headers : trailers_;
  }

 private:
  void run() override;
  bool gather();

  std::unique_ptr<Handler> sender_;
  TextBody request_body_;
  ExchangePtr exchange_;
  Limits limits_{};
  std::function<void()> done_;
  net::Timer timer_{*this};
  Failure failure_;
  std::string body_;
  Headers trailers_;
  bool finished_ = false;
};

}  // namespace tidegate::http
