#include "tidegate/server/memory_monitor.hpp"

#include <algorithm>

#include <malloc.h>

#include "tidegate/base/events.hpp"
#include "tidegate/cache/store.hpp"
#include "tidegate/compression/compress.hpp"
#include "tidegate/http2/http2.hpp"

namespace tidegate::server {

namespace {

// In percent of the limit. What is above `shed_from` is the room for what comes between two looks.
constexpr std::uint64_t trim_from = 70;
constexpr std::uint64_t shed_down_to = 72;
constexpr std::uint64_t shed_from = 80;
constexpr std::uint64_t refuse_until = 87;
constexpr std::uint64_t refuse_from = 90;
constexpr std::uint64_t critical_from = 95;
/// Connections that hold no more than this between them are not what is wrong.
constexpr std::uint64_t spared_percent = 6;

/// About the most that one worker can take from the kernel, a page fault at a time.
constexpr std::uint64_t bytes_per_millisecond = 2 * 1024 * 1024;
constexpr Duration shortest_interval = 1ms;
constexpr Duration housekeeping_interval = 10s;
/// Long enough for a scrape to see it.
constexpr Duration pressure_lasts = 15s;
constexpr Duration longest_wait_for_worker = 100ms;

void release_spare_memory() {
  http::Exchange::release_spare();
  compression::release_spare();
  http2::release_spare();
  Buffer::release_spare();
  net::Worker::current().timers().release_spare();
}

}  // namespace

MemoryMonitor::MemoryMonitor(ConnectionBalancer& workers) : workers_(workers) {
  // Left alone, both rise with the largest block that has been freed, and an arena then keeps up to 64 MiB.
  constexpr int threshold = 1024 * 1024;
  ::mallopt(M_MMAP_THRESHOLD, threshold);
  ::mallopt(M_TRIM_THRESHOLD, threshold);
  thread_ = std::thread([this] { run(); });
  ::pthread_setname_np(thread_.native_handle(), "memory");
}

MemoryMonitor::~MemoryMonitor() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void MemoryMonitor::configure(const MaxMemory& max_memory, std::shared_ptr<cache::Store> cache) {
  const std::lock_guard lock(mutex_);
  settings_ = {max_memory, std::move(cache)};
  has_changed_ = true;
  published_.limit = limit_of(max_memory);
  changed_.notify_one();
}

std::optional<MemoryLimit> MemoryMonitor::limit_of(const MaxMemory& max_memory) const {
  if (max_memory.is_auto) return meter_.system_limit();
  return max_memory.bytes ? std::optional(MemoryLimit{*max_memory.bytes, "config"}) : std::nullopt;
}

MemoryReport MemoryMonitor::report() const {
  std::unique_lock lock(mutex_);
  MemoryReport report = published_;
  lock.unlock();
  report.resident = meter_.resident_bytes();
  return report;
}

void MemoryMonitor::run() {
  std::unique_lock lock(mutex_);
  for (Duration wait = 1h;;) {
    changed_.wait_for(lock, wait, [this] { return has_changed_ || is_stopping_; });
    if (is_stopping_) return;
    const bool has_changed = std::exchange(has_changed_, false);
    Settings settings = settings_;
    lock.unlock();
    wait = check(std::exchange(settings, {}), has_changed);
    lock.lock();
    if (has_changed_) state_.limit = published_.limit;
    published_ = state_;
  }
}

template <class Ask>
auto MemoryMonitor::ask_workers(Ask ask) const {
  using Answer = std::invoke_result_t<Ask, ConnectionHandler&, std::size_t>;
  struct Answers {
    std::mutex mutex;
    std::condition_variable arrived;
    std::vector<Answer> all;
    std::size_t count = 0;
  };
  const auto answers = std::make_shared<Answers>();
  const std::size_t count = workers_.members.size();
  answers->all.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    const ConnectionBalancer::Member& member = workers_.members[i];
    member.mailbox->post_urgent([answers, ask, i, &member] {
      Answer answer = member.handler != nullptr ? ask(*member.handler, i) : Answer();
      const std::lock_guard lock(answers->mutex);
      answers->all[i] = std::move(answer);
      ++answers->count;
      answers->arrived.notify_one();
    });
  }
  std::unique_lock lock(answers->mutex);
  answers->arrived.wait_for(lock, longest_wait_for_worker, [&] { return answers->count == count; });
  return std::exchange(answers->all, std::vector<Answer>(count));
}

Duration MemoryMonitor::check(const Settings& settings, bool has_changed) {
  const bool is_housekeeping_due = Clock::now() >= next_housekeeping_;
  if (has_changed || is_housekeeping_due) state_.limit = limit_of(settings.max_memory);
  measure();
  if (is_housekeeping_due) do_housekeeping();
  if (Clock::now() >= pressure_ends_ && state_.pressure != Pressure::none) {
    if (std::exchange(state_.pressure, Pressure::none) >= Pressure::shedding)
      events::info(events::Kind::process, "memory is no longer short");
  }
  if (!state_.limit) {
    if (settings.cache) settings.cache->set_ceiling(UINT64_MAX);
    set_refusing(false);
    return housekeeping_interval;
  }
  relieve(settings.cache.get());
  const std::uint64_t room =
      percent_of_limit(shed_from) - std::min(percent_of_limit(shed_from), state_.used());
  return std::clamp<Duration>(1ms * (room / bytes_per_millisecond / workers_.members.size()),
                              shortest_interval, 1s);
}

void MemoryMonitor::do_housekeeping() {
  next_housekeeping_ = Clock::now() + housekeeping_interval;
  if (state_.resident > meter_.resident_at_start() + meter_.resident_at_start() / 4) give_back();
  state_.connections = 0;
  if (!state_.limit) return;
  for (const std::uint64_t bytes :
       ask_workers([](ConnectionHandler&handler, std::size_t) { return handler.held_bytes(); }))
    state_.connections += bytes;
}

void MemoryMonitor::relieve(cache::Store* cache) {
  if (cache != nullptr) limit_cache(*cache);
  // A full cache sits at `trim_from`, which is no reason to do without spare buffers.
  if (state_.used() > percent_of_limit(shed_down_to)) {
    note(Pressure::trimming);
    if (Clock::now() - given_back_at_ >= 1s) give_back();
  }
  const bool has_grown = state_.used() > used_at_search_ + percent_of_limit(1);
  if (state_.used() > percent_of_limit(shed_from) && (has_grown || Clock::now() >= next_search_)) shed();
  set_refusing(state_.used() > percent_of_limit(is_refusing_ ? refuse_until : refuse_from));
}

void MemoryMonitor::limit_cache(cache::Store& cache) {
  const std::uint64_t before = cache.totals().bytes;
  const std::uint64_t allowed = before + percent_of_limit(trim_from);
  cache.set_ceiling(allowed - std::min(allowed, state_.used()));
  const std::uint64_t after = cache.totals().bytes;
  if (state_.used() <= percent_of_limit(trim_from) || after >= before) return;
  state_.dropped_from_cache += before - after;
  note(Pressure::trimming);
  measure();
}

void MemoryMonitor::shed() {
  const ShedRules rules{meter_.counts_sockets() ? net::SocketBuffers::counted : net::SocketBuffers::ignored,
                        state_.used() > percent_of_limit(critical_from)};
  const std::vector<std::uint64_t> shares =
      shares_of_shedding(ask_workers([rules](ConnectionHandler& handler, std::size_t) {
                           return handler.shed_candidates(rules);
                         }),
                         state_.used() - percent_of_limit(shed_down_to),
                         rules.is_critical ? 0 : percent_of_limit(spared_percent));
  if (std::ranges::max(shares) == 0) {
    next_search_ = Clock::now() + 100ms;
    used_at_search_ = state_.used();
    return;
  }
  note(Pressure::shedding);
  for (const std::size_t count :
       ask_workers([rules, shares](ConnectionHandler&handler, std::size_t position) {
         return handler.shed(shares[position], rules);
       }))
    state_.shed_connections += count;
  give_back();
}

void MemoryMonitor::set_refusing(bool refuses) {
  if (refuses) note(Pressure::refusing);
  if (std::exchange(is_refusing_, refuses) == refuses) return;
  ask_workers([refuses](ConnectionHandler& handler, std::size_t) {
    handler.set_overloaded(refuses);
    return 0;
  });
}

void MemoryMonitor::note(Pressure pressure) {
  if (pressure < state_.pressure) return;
  pressure_ends_ = Clock::now() + pressure_lasts;
  if (std::exchange(state_.pressure, pressure) == pressure || pressure == Pressure::trimming) return;
  constexpr int mebibyte_bits = 20;
  events::warn(events::Kind::process, "memory is short, with {} of {} MiB used: {}",
               state_.used() >> mebibyte_bits, state_.limit.value().bytes >> mebibyte_bits,
               pressure == Pressure::shedding
                   ? "closing the connections that hold the most and move the least"
                   : "refusing new requests");
}

void MemoryMonitor::measure() {
  state_.resident = meter_.resident_bytes();
  const std::uint64_t of_cgroup = state_.limit ? meter_.cgroup_socket_bytes() : 0;
  foreign_sockets_ = std::min(foreign_sockets_, of_cgroup);
  // Other processes may share the cgroup, and closing connections would not free their part.
  const Time began = Clock::now();
  if (of_cgroup > 0 && state_.resident + of_cgroup > percent_of_limit(trim_from) &&
      began >= next_socket_count_) {
    foreign_sockets_ = of_cgroup - std::min(of_cgroup, meter_.own_socket_bytes());
    next_socket_count_ = Clock::now() + 4 * (Clock::now() - began);
  }
  state_.sockets = of_cgroup - foreign_sockets_;
}

void MemoryMonitor::give_back() {
  net::post_to_connection_owners(release_spare_memory);
  // The answers come after that.
  ask_workers([](ConnectionHandler& /*handler*/, std::size_t) { return 0; });
  ::malloc_trim(0);
  given_back_at_ = Clock::now();
  measure();
}

}  // namespace tidegate::server
