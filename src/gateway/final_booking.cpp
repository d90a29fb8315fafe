#include "final_booking.hpp"

#include "tidegate/base/log.hpp"
#include "tidegate/ratelimit/scripts.hpp"

namespace tidegate::gateway {

FinalBooking::FinalBooking(std::shared_ptr<const Snapshot> snapshot, std::function<void()> done)
    : snapshot_(std::move(snapshot)), done_(std::move(done)) {
  wake();
}

void FinalBooking::run() {
  // With a server down, it waits only for the others of a cluster.
  const bool is_late =
      net::now() - began_ >= (snapshot_->redis && snapshot_->redis->up() ? Duration(3s) : Duration(250ms));
  bool waits = false;
  for (const auto& [name, limit] : snapshot_->limits) {
    const std::size_t keys =
        ratelimit::scripts::needs_receipts(limit->options.rule()) ? limit->unbooked_keys() : 0;
    if (keys == 0) continue;
    is_late ? log::warn("limit {}: Redis was not told what {} keys have used, which is lost", name, keys)
            : limit->book_now();
    waits = !is_late;
  }
  if (waits) return timer_.set_after(5ms);
  timer_.clear();
  done_();
}

}  // namespace tidegate::gateway
