#include "tidegate/admin/traffic_history.hpp"

#include <algorithm>

namespace tidegate::admin {

namespace {

void absorb(TrafficHistory::Step& step, const TrafficHistory::CountsBySubject& counts,
            std::size_t connections, Time end) {
  for (const auto& [subject, more] : counts) TrafficHistory::add(step.counts[subject], more);
  step.connections = std::max(step.connections, connections);
  step.end = end;
}

void seal(TrafficHistory::Step& step) {
  constexpr std::size_t node_overhead = 160;
  step.bytes = 0;
  for (auto& [subject, counts] : step.counts) {
    counts.shrink_to_fit();
    step.bytes +=
        node_overhead + subject.second.size() + counts.size() * sizeof(TrafficHistory::Counts::value_type);
  }
}

}  // namespace

void TrafficHistory::add(Counts& sum, const Counts& more) {
  for (const auto& [counter, count] : more) sum[counter] += count;
}

void TrafficHistory::record(const CountsBySubject& counts, std::size_t connections, Time now) {
  absorb(steps_.back(), counts, connections, now);
}

void TrafficHistory::begin_step() {
  const Time now = steps_.back().end;
  seal(steps_.back());
  while (steps_.front().end <= now - length) steps_.pop_front();
  // With fewer steps, the one that holds the past would never grow old enough to go.
  constexpr std::size_t least_steps = 4;
  while (bytes() > max_bytes_ && steps_.size() > least_steps) merge_narrowest_steps();
  steps_.push_back({now, now});
}

std::size_t TrafficHistory::bytes() const {
  std::size_t sum = 0;
  for (const Step& step : steps_) sum += step.bytes;
  return sum;
}

void TrafficHistory::merge_narrowest_steps() {
  const auto width = [](auto first) { return first[1].end - first->start; };
  auto narrowest = steps_.begin();
  // The newest step gives the present rates, so it stays as it is.
  for (auto first = steps_.begin(); first + 2 < steps_.end(); ++first) {
    if (width(first) < width(narrowest)) narrowest = first;
  }
  absorb(*narrowest, narrowest[1].counts, narrowest[1].connections, narrowest[1].end);
  seal(*narrowest);
  steps_.erase(narrowest + 1);
}

}  // namespace tidegate::admin
