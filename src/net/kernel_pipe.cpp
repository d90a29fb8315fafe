#include "tidegate/net/kernel_pipe.hpp"

#include <fcntl.h>

#include "tidegate/net/descriptors.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::net {

namespace {

// Each costs two descriptors, and a slow reader keeps its own. The rest of the traffic is copied.
constexpr std::size_t max_lent = 16;
constinit thread_local std::size_t lent = 0;

/// Closes the pipes once they have gone unused for a while.
struct PipePool final : Job {
  void run() override { idle.clear(); }

  std::vector<std::unique_ptr<KernelPipe>> idle;
  Timer timer{*this};
  Time next_try{};
};

}  // namespace

KernelPipe::Borrowed KernelPipe::borrow() {
  auto& pool = Worker::local<PipePool>();
  if (pool.idle.empty()) {
    if (lent == max_lent || now() < pool.next_try) return nullptr;
    std::array<int, 2> ends{-1, -1};
    const bool opened = ::pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) == 0;
    auto pipe = std::make_unique<KernelPipe>(KernelPipe{Descriptor(ends[0]), Descriptor(ends[1])});
    if (!opened || is_reserved(ends[1]) || ::fcntl(ends[0], F_SETPIPE_SZ, capacity) < 0) {
      pool.next_try = now() + 1s;
      return nullptr;
    }
    pool.idle.push_back(std::move(pipe));
  }
  ++lent;
  Borrowed loan(pool.idle.back().release());
  pool.idle.pop_back();
  return loan;
}

void KernelPipe::ReturnToPool::operator()(KernelPipe* pipe) const {
  std::unique_ptr<KernelPipe> owned(pipe);
  --lent;
  if (pipe->held > 0) return;
  auto& pool = Worker::local<PipePool>();
  pool.idle.push_back(std::move(owned));
  pool.timer.set_after(1s);
}

}  // namespace tidegate::net
