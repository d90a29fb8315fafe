#include "tidegate/server/memory_monitor.hpp"

#include <algorithm>
#include <future>

#include <malloc.h>

#include "tidegate/base/events.hpp"
#include "tidegate/cache/store.hpp"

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
constexpr std::uint64_t critical_spared_percent = 1;

/// About the most that one worker can take from the kernel, a page fault at a time.
constexpr std::uint64_t bytes_per_millisecond = 2 * 1024 * 1024;
constexpr Duration shortest_interval = 1ms;
constexpr Duration housekeeping_interval = 10s;
/// Long enough for a scrape to see it.
constexpr Duration pressure_lasts = 15s;

}  // namespace

MemoryMonitor::MemoryMonitor(ConnectionBalancer& workers)
    : workers_(workers),
      held_by_worker_(std::make_shared<std::vector<std::atomic<std::uint64_t>>>(workers.members.size())) {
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
  workers_.counts_socket_buffers = published_.limit && meter_->counts_sockets();
  changed_.notify_one();
}

void MemoryMonitor::give_up_cache() {
  const std::lock_guard lock(mutex_);
  settings_.keeps_cache = false;
  has_changed_ = true;
  changed_.notify_one();
}

std::optional<MemoryLimit> MemoryMonitor::limit_of(const MaxMemory& max_memory) const {
  if (max_memory.is_auto) return meter_->system_limit();
  return max_memory.bytes ? std::optional(MemoryLimit{*max_memory.bytes, "config"}) : std::nullopt;
}

MemoryReport MemoryMonitor::report() const {
  std::unique_lock lock(mutex_);
  MemoryReport report = published_;
  lock.unlock();
  report.resident = meter_->resident_bytes();
  report.shed_connections = shedder_->shed_connections();
  for (const auto& held : *held_by_worker_) report.connections += report.limit ? held.load() : 0;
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

void MemoryMonitor::post_to_workers(
    const std::function<void(ConnectionHandler&, std::size_t)>& function) const {
  for (std::size_t position = 0; position < workers_.members.size(); ++position) {
    workers_.members[position].post_urgent(
        [function, position](ConnectionHandler& handler) { function(handler, position); });
  }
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
  if (settings.cache && !settings.keeps_cache) settings.cache->set_ceiling(0);
  relieve(settings.keeps_cache ? settings.cache.get() : nullptr);
  const std::uint64_t room =
      percent_of_limit(shed_from) - std::min(percent_of_limit(shed_from), state_.used());
  return std::clamp<Duration>(1ms * (room / bytes_per_millisecond / workers_.members.size()),
                              shortest_interval, 1s);
}

void MemoryMonitor::do_housekeeping() {
  next_housekeeping_ = Clock::now() + housekeeping_interval;
  if (state_.resident > meter_->resident_at_start() + meter_->resident_at_start() / 4) give_back();
  if (!state_.limit) return;
  post_to_workers([held = held_by_worker_](ConnectionHandler& handler, std::size_t position) {
    std::uint64_t bytes = 0;
    for (const http::Connection* connection : handler.connections())
      bytes += connection->footprint(net::SocketBuffers::ignored).bytes;
    (*held)[position] = bytes;
  });
}

void MemoryMonitor::relieve(cache::Store* cache) {
  if (cache != nullptr) limit_cache(*cache);
  // A full cache sits at `trim_from`, which is no reason to do without spare buffers.
  if (state_.used() > percent_of_limit(shed_down_to)) {
    note(Pressure::trimming);
    if (Clock::now() - given_back_at_ >= 1s) give_back();
  }
  state_.used() > percent_of_limit(shed_from) ? shed() : shedder_->end_shortage();
  const std::uint64_t shed_connections = shedder_->shed_connections();
  if (std::exchange(state_.shed_connections, shed_connections) != shed_connections) note(Pressure::shedding);
  // Refusals are for when closing connections cannot help, or is too slow.
  const std::uint64_t refusal_percent = is_refusing_               ? refuse_until
                                        : shedder_->is_exhausted() ? refuse_from
                                                                   : critical_from;
  set_refusing(state_.used() > percent_of_limit(refusal_percent));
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
  const bool has_grown = state_.used() > used_at_search_ + percent_of_limit(1);
  if (shedder_->is_exhausted() && !has_grown && Clock::now() < next_search_) return;
  next_search_ = Clock::now() + 100ms;
  used_at_search_ = state_.used();
  const bool is_critical = state_.used() > percent_of_limit(critical_from);
  shedder_->request(
      {.shed_from = percent_of_limit(shed_from),
       .shed_down_to = percent_of_limit(shed_down_to),
       .spared = percent_of_limit(is_critical ? critical_spared_percent : spared_percent),
       .sockets = meter_->counts_sockets() ? net::SocketBuffers::counted : net::SocketBuffers::ignored,
       .foreign_socket_bytes = foreign_sockets_,
       .is_critical = is_critical});
}

void MemoryMonitor::set_refusing(bool refuses) {
  if (refuses) note(Pressure::refusing);
  if (std::exchange(is_refusing_, refuses) == refuses) return;
  post_to_workers([refuses](ConnectionHandler& handler, std::size_t) { handler.set_overloaded(refuses); });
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
  state_.resident = meter_->resident_bytes();
  const std::uint64_t of_cgroup = state_.limit ? meter_->cgroup_socket_bytes() : 0;
  foreign_sockets_ = std::min(foreign_sockets_, of_cgroup);
  // Other processes may share the cgroup, and closing connections would not free their part.
  const Time began = Clock::now();
  if (of_cgroup > 0 && state_.resident + of_cgroup > percent_of_limit(trim_from) &&
      began >= next_socket_count_) {
    foreign_sockets_ = of_cgroup - std::min(of_cgroup, meter_->own_socket_bytes());
    next_socket_count_ = Clock::now() + 4 * (Clock::now() - began);
  }
  state_.sockets = of_cgroup - foreign_sockets_;
}

void MemoryMonitor::give_back() {
  given_back_at_ = Clock::now();
  // It ends when the last worker has dropped its copy.
  const auto released = std::make_shared<std::promise<void>>();
  trimmer_.submit([all_released = released->get_future().share()] {
    all_released.wait_for(1s);
    ::malloc_trim(0);
  });
  net::post_to_connection_owners([released] { release_spare_memory(); });
}

}  // namespace tidegate::server
