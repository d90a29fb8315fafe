#pragma once

#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::gateway {

/// After a drain, gives the limits a moment to tell Redis what they have admitted, and logs what is lost.
class FinalBooking final : net::Job {
 public:
  FinalBooking(std::shared_ptr<const Snapshot> snapshot, std::function<void()> done);

 private:
  void run() override;

  std::shared_ptr<const Snapshot> snapshot_;
  std::function<void()> done_;
  const Time began_ = net::now();
  net::Timer timer_{*this};
};

}  // namespace tidegate::gateway
