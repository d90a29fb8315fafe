#include "tidegate/net/descriptors.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <mutex>
#include <vector>

#include <fcntl.h>
#include <sys/resource.h>

#include "tidegate/base/descriptor.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::net {

namespace {

constexpr std::size_t idle_kinds = 2;
constexpr std::size_t closed_per_round = 16;

// A round looks at every connection, so a worker that found none idle skips the next ones.
constexpr Duration rest_after_finding_none = 100ms;

std::atomic<std::size_t> first_reserved = 0;
std::atomic<bool> ran_short = false;
std::atomic<std::uint64_t> closed_so_far = 0;

std::size_t read_first_reserved() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return first_reserved =
             limit.rlim_cur - std::min(limit.rlim_cur, std::clamp<rlim_t>(limit.rlim_cur / 16, 8, 32));
}

struct Workers {
  std::mutex mutex;
  std::vector<std::shared_ptr<Mailbox>> mailboxes;
  std::array<std::weak_ptr<void>, idle_kinds> rounds;
};

Workers& workers() {
  // Never destroyed, since a worker may end after the statics have.
  static Workers& all = *new Workers;
  return all;
}

/// One worker's owners of idle connections, by kind.
class IdleConnectionOwners {
 public:
  IdleConnectionOwners() {
    const std::lock_guard lock(workers().mutex);
    workers().mailboxes.push_back(Worker::current().mailbox());
  }

  ~IdleConnectionOwners() {
    const std::lock_guard lock(workers().mutex);
    std::erase(workers().mailboxes, Worker::current().mailbox());
  }

  LinkedList<IdleConnectionOwner>& of(IdleKind kind) { return lists_[static_cast<std::size_t>(kind)]; }

  void close_idle(IdleKind kind) {
    const bool of_clients = kind == IdleKind::client_connections;
    if (of_clients && now() < resting_until_) return;
    std::size_t closed = 0;
    for (IdleConnectionOwner& holder : of(kind)) {
      if (closed < closed_per_round) closed += holder.close_idle(closed_per_round - closed);
    }
    closed_so_far += closed;
    if (of_clients && closed == 0) resting_until_ = now() + rest_after_finding_none;
  }

 private:
  std::array<LinkedList<IdleConnectionOwner>, idle_kinds> lists_;
  Time resting_until_{};
};

}  // namespace

std::size_t raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

bool is_reserved(int fd) {
  const auto number = static_cast<std::size_t>(fd);
  // The limit is read again before a refusal, since an operator may have raised it.
  if (number < first_reserved.load(std::memory_order_relaxed) || number < read_first_reserved()) return false;
  return ran_short = true;
}

bool descriptor_is_free(int any_open_fd) {
  if (!ran_short.load(std::memory_order_relaxed)) return true;
  const Descriptor lowest(::fcntl(any_open_fd, F_DUPFD_CLOEXEC, 0));
  return lowest && !is_reserved(lowest.get());
}

bool is_shortage(int error) {
  // The last is epoll's, at its limit on watches.
  return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM || error == ENOSPC;
}

IdleConnectionOwner::IdleConnectionOwner(IdleKind kind) {
  Worker::local<IdleConnectionOwners>().of(kind).push_back(*this);
}

std::weak_ptr<void> close_idle_connections(IdleKind kind) {
  const std::lock_guard lock(workers().mutex);
  std::weak_ptr<void>& under_way = workers().rounds[static_cast<std::size_t>(kind)];
  if (!under_way.expired()) return under_way;
  const auto round = std::make_shared<IdleKind>(kind);
  for (const auto& mailbox : workers().mailboxes)
    mailbox->post([round] { Worker::local<IdleConnectionOwners>().close_idle(*round); });
  return under_way = round;
}

void post_to_connection_owners(const std::function<void()>& function) {
  const std::lock_guard lock(workers().mutex);
  for (const auto& mailbox : workers().mailboxes) mailbox->post_urgent(function);
}

bool DescriptorReclaim::advance() {
  if (!round_.expired()) return true;
  // Another caller may have taken what the last round freed.
  const std::uint64_t closed = closed_so_far;
  if (std::exchange(closed_before_, closed) == closed && ++rounds_in_vain_ == idle_kinds) return false;
  round_ = close_idle_connections(static_cast<IdleKind>(rounds_in_vain_));
  return true;
}

}  // namespace tidegate::net
