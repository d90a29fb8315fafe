#include <algorithm>
#include <fstream>
#include <future>
#include <iostream>

#include <fmt/format.h>

#include "commands.hpp"
#include "replayer.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::cli {

namespace {

using Row = std::pair<std::pair<std::string, std::string>, std::uint64_t>;

std::vector<Row> most_first(const Replayer::PairCounts& counts) {
  std::vector<Row> rows(counts.begin(), counts.end());
  std::ranges::stable_sort(rows, std::greater(), &Row::second);
  return rows;
}

void write_rows(JsonWriter& json, const Replayer::PairCounts& counts, std::array<std::string_view, 3> names) {
  json.array([&] {
    for (const Row& row : most_first(counts)) {
      json.object([&] {
        json.nullable(names[0], row.first.first);
        json.nullable(names[1], row.first.second);
        json.member(names[2], row.second);
      });
    }
  });
}

void write_counts(JsonWriter& json, const Replayer::Counts& counts) {
  json.member("requests", counts.requests);
  json.member("limited", counts.limited);
  json.member("undecided", counts.undecided);
}

std::string to_json(const gateway::Snapshot& snapshot, const LogTally& tally, const Replayer& replayer) {
  return json_object([&](JsonWriter& json) {
    json.member("lines", tally.lines);
    json.member("skipped", tally.skipped);
    json.key("first_skipped_line");
    tally.skipped > 0 ? json.value(tally.first_skipped) : json.null();
    write_counts(json, replayer.total);
    write_rows(json.key("route_changes"), replayer.route_changes, {"from", "to", "count"});
    json.key("routes").array([&] {
      for (std::size_t i = 0; i < replayer.routes.size(); ++i) {
        if (replayer.routes[i].requests == 0) continue;
        json.object([&] {
          json.member("route", snapshot.routes[i]->options->name);
          write_counts(json, replayer.routes[i]);
        });
      }
    });
    write_rows(json.key("clients"), replayer.limited_clients, {"limit", "key", "limited"});
  });
}

void print_rows(std::string_view title, const Replayer::PairCounts& counts, std::string_view between) {
  constexpr std::size_t most_rows = 20;
  if (counts.empty()) return;
  fmt::print("\n{}\n", title);
  std::vector<Row> rows = most_first(counts);
  rows.resize(std::min(rows.size(), most_rows));
  const auto shown = [](const std::string& text) { return text.empty() ? "(no route)" : printable(text); };
  for (const auto& [names, count] : rows)
    fmt::print("{:>10}  {}{}{}\n", count, shown(names.first), between, shown(names.second));
  if (counts.size() > most_rows) fmt::print("and {} more; --json lists all\n", counts.size() - most_rows);
}

void print(const gateway::Snapshot& snapshot, const LogTally& tally, const Replayer& replayer) {
  std::uint64_t moved = 0;
  for (const auto& change : replayer.route_changes) moved += change.second;
  fmt::print("{} requests: {} change route, {} limited, {} undecided\n", replayer.total.requests, moved,
             replayer.total.limited, replayer.total.undecided);
  if (replayer.total.undecided > 0)
    fmt::print("Undecided requests depend on a header or a credential that the log lacks.\n");
  if (tally.skipped > 0)
    fmt::print("{} lines skipped as cut off or foreign; the first is line {}\n", tally.skipped,
               tally.first_skipped);
  fmt::print("\n{:>10}{:>10}{:>11}  route\n", "requests", "limited", "undecided");
  for (std::size_t i = 0; i < replayer.routes.size(); ++i) {
    const Replayer::Counts& counts = replayer.routes[i];
    if (counts.requests > 0)
      fmt::print("{:>10}{:>10}{:>11}  {}\n", counts.requests, counts.limited, counts.undecided,
                 snapshot.routes[i]->options->name);
  }
  print_rows("Route changes", replayer.route_changes, " -> ");
  print_rows("Limited clients, by limit and key", replayer.limited_clients, ": ");
}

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

}  // namespace

int replay(const std::string& config, const std::string& access_log, bool as_json) {
  const auto snapshot = load_or_print_errors(config);
  if (!snapshot) return exit_failed;
  std::ifstream input(access_log == "-" ? "/dev/stdin" : access_log, std::ios::binary);
  if (input.peek() == std::ifstream::traits_type::eof() && !input.eof())
    throw std::runtime_error(fmt::format("cannot read {}: {}", access_log, errno_text(errno)));

  LogTally tally;
  Replayer replayer(*snapshot);
  read_and_replay(input, tally, replayer);
  if (input.bad())
    throw std::runtime_error(fmt::format("cannot read {} after line {}", access_log, tally.lines));
  if (tally.skipped > 0 && replayer.total.requests == 0)
    throw std::runtime_error(
        fmt::format("{}:{}: no line is the access log's, which has one JSON object on each LF or CRLF line",
                    access_log, tally.first_skipped));
  as_json ? fmt::print("{}\n", to_json(*snapshot, tally, replayer)) : print(*snapshot, tally, replayer);
  return exit_ok;
}

}  // namespace tidegate::cli
