#include "tidegate/server/shedder.hpp"

#include <algorithm>
#include <span>

#include <malloc.h>

#include "tidegate/compression/compress.hpp"
#include "tidegate/http2/http2.hpp"
#include "tidegate/script/stats.hpp"

namespace tidegate::server {

namespace {

/// How long the first lists of the other workers are waited for, since they may hold the worst connections.
constexpr Duration longest_wait_for_lists = 10ms;

}  // namespace

void release_spare_memory() {
  http::Exchange::release_spare();
  compression::release_spare();
  http2::release_spare();
  script::release_spare();
  Buffer::release_spare();
  net::Worker::current().timers().release_spare();
}

void Shedder::request(const Goal& goal) {
  const std::lock_guard lock(mutex_);
  shortage_began_ = std::min(shortage_began_, Clock::now());
  for (std::size_t position = 0; position < states_.size(); ++position) {
    if (std::exchange(states_[position].is_asked, true)) continue;
    workers_.members[position].post_urgent(
        [self = shared_from_this(), position, goal](ConnectionHandler& handler) {
          self->shed_on(handler, position, goal);
        });
  }
}

void Shedder::end_shortage() {
  const std::lock_guard lock(mutex_);
  is_exhausted_ = false;
  shortage_began_ = never;
  for (std::vector<ShedCandidate>& list : lists_) std::vector<ShedCandidate>().swap(list);
}

void Shedder::shed_on(ConnectionHandler& handler, std::size_t position, const Goal& goal) {
  std::vector<std::pair<ShedCandidate, http::Connection*>> ranked;
  for (http::Connection* connection : handler.connections()) {
    if (const auto candidate =
            shed_candidate(connection->footprint(goal.sockets), net::now(), goal.is_critical))
      ranked.emplace_back(*candidate, connection);
  }
  std::ranges::sort(ranked, std::greater(), [](const auto& entry) { return entry.first.score; });
  std::vector<ShedCandidate> list;
  list.reserve(ranked.size());
  for (const auto& entry : ranked) list.push_back(entry.first);

  const std::size_t count = take_share(position, std::move(list), goal);
  for (const auto& [candidate, connection] : std::span(ranked).first(count)) {
    if (!connection->is_closing()) ++shed_connections_;
    connection->shed();
  }
  if (count > 0) {
    release_spare_memory();
    ::malloc_trim(0);
  }
  const std::lock_guard lock(mutex_);
  states_[position].is_asked = false;
  states_[position].freeing = 0;
}

std::size_t Shedder::take_share(std::size_t position, std::vector<ShedCandidate> list, const Goal& goal) {
  const std::lock_guard lock(mutex_);
  if (shortage_began_ == never) return 0;
  std::vector<ShedCandidate>& own = lists_[position] = std::move(list);
  states_[position].listed_at = Clock::now();
  const bool has_all_lists =
      std::ranges::min(states_, {}, &WorkerState::listed_at).listed_at >= shortage_began_;
  if (!has_all_lists && Clock::now() - shortage_began_ < longest_wait_for_lists) return 0;

  std::uint64_t freeing = 0;
  for (const WorkerState& state : states_) freeing += state.freeing;
  // The process grows until that shows, so only a part is counted on.
  freeing = std::min(freeing, (goal.shed_from - goal.shed_down_to) / 2);
  const std::uint64_t sockets =
      std::max(meter_->cgroup_socket_bytes(), goal.foreign_socket_bytes) - goal.foreign_socket_bytes;
  const std::uint64_t used = meter_->resident_bytes() + sockets;
  if (used <= goal.shed_from + freeing) return 0;
  const std::vector<std::uint64_t> shares =
      shares_of_shedding(lists_, used - freeing - goal.shed_down_to, goal.spared);
  is_exhausted_ = has_all_lists && freeing == 0 && std::ranges::max(shares) == 0;

  std::size_t count = 0;
  while (states_[position].freeing < shares[position]) states_[position].freeing += own[count++].bytes;
  own.erase(own.begin(), own.begin() + static_cast<std::ptrdiff_t>(count));
  return count;
}

}  // namespace tidegate::server
