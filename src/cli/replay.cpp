#include <algorithm>
#include <fstream>
#include <future>
#include <iostream>

#include <fmt/format.h>

#include "commands.hpp"
#include "replay_report.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::cli {

namespace {

/// Parses on this thread while a worker replays the batch before, as the two take about as long.
void read_and_replay(std::istream& input, LogTally& tally, Replayer& replayer) {
  constexpr std::size_t batch_size = 1024;
  const bool shows_progress = ::isatty(STDERR_FILENO) != 0;
  std::vector<LogEntry> filling;
  std::vector<LogEntry> replaying;
  std::future<void> replayed;
  net::Worker worker("replay");
  const auto hand_over = [&] {
    if (replayed.valid()) replayed.get();
    replaying.swap(filling);
    filling.clear();
    const auto task = std::make_shared<std::packaged_task<void()>>([&] {
      for (const LogEntry& entry : replaying) replayer.take(entry);
    });
    replayed = task->get_future();
    worker.post([task] { (*task)(); });
  };
  std::uint64_t taken = 0;
  read_log(input, tally, [&](LogEntry&& entry) {
    if (shows_progress && taken++ % 65536 == 0) fmt::print(stderr, "\r{} lines read", tally.lines);
    filling.push_back(std::move(entry));
    if (filling.size() == batch_size) hand_over();
  });
  hand_over();
  replayed.get();
  if (shows_progress) fmt::print(stderr, "\r\x1b[K");
}

bool has_change(const Replayer& replayer, const FailOn& wanted) {
  const bool moves =
      std::ranges::any_of(replayer.route_changes, [](const auto& row) { return !row.first.first.empty(); });
  const bool changes = !replayer.route_changes.empty() || !replayer.less_auth.empty() ||
                       !replayer.refused.empty() || !replayer.credential_needed.empty() ||
                       !replayer.upstream_changes.empty() || !replayer.target_changes.empty();
  return (wanted.any && changes) || (wanted.moved && moves) || (wanted.auth && !replayer.less_auth.empty());
}

}  // namespace

int replay(const std::string& config, const std::string& access_log, const std::string& old_config,
           const Flags& flags) {
  const auto snapshot = load_or_print_errors(config, flags);
  const auto old = old_config.empty() ? nullptr : load_or_print_errors(old_config, flags);
  if (!snapshot || (!old && !old_config.empty())) return exit_failed;
  std::ifstream input(access_log == "-" ? "/dev/stdin" : access_log, std::ios::binary);
  if (input.peek() == std::ifstream::traits_type::eof() && !input.eof())
    throw std::runtime_error(fmt::format("cannot read {}: {}", access_log, errno_text(errno)));

  LogTally tally;
  Replayer replayer(*snapshot, old.get());
  read_and_replay(input, tally, replayer);
  if (input.bad())
    throw std::runtime_error(fmt::format("cannot read {} after line {}", access_log, tally.lines));
  if (tally.skipped > 0 && replayer.total.requests == 0)
    throw std::runtime_error(
        fmt::format("{}:{}: no line is the access log's, which has one JSON object on each LF or CRLF line",
                    access_log, tally.first_skipped));
  flags.as_json ? fmt::print("{}\n", replay_json(*snapshot, tally, replayer))
                : print_replay(*snapshot, tally, replayer);
  return has_change(replayer, flags.fail_on) ? exit_found_change : exit_ok;
}

}  // namespace tidegate::cli
