#pragma once

#include "tidegate/http/exchange.hpp"

namespace tidegate::proxy {

/// An exchange that nobody waits for, to take through routes and filters by hand. It needs a worker.
class SimulatedExchange final : http::Requester {
 public:
  http::Exchange& operator*() const { return *exchange_; }
  http::Exchange* operator->() const { return exchange_.get(); }

 private:
  void run() override {}

  http::ExchangePtr exchange_ = http::Exchange::create(*this);
};

}  // namespace tidegate::proxy
