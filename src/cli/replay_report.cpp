#include "replay_report.hpp"

#include <algorithm>

#include <fmt/format.h>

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

void print_rows(std::string_view title, const Replayer::PairCounts& counts, std::string_view between,
                std::string_view none = "(no route)") {
  constexpr std::size_t most_rows = 20;
  if (counts.empty()) return;
  fmt::print("\n{}\n", title);
  std::vector<Row> rows = most_first(counts);
  rows.resize(std::min(rows.size(), most_rows));
  const auto shown = [&](const std::string& text) { return printable(text.empty() ? none : text); };
  for (const auto& [names, count] : rows)
    fmt::print("{:>10}  {}{}{}\n", count, shown(names.first), between, shown(names.second));
  if (counts.size() > most_rows) fmt::print("and {} more; --json lists all\n", counts.size() - most_rows);
}

std::uint64_t sum_of(const Replayer::PairCounts& counts) {
  std::uint64_t sum = 0;
  for (const auto& row : counts) sum += row.second;
  return sum;
}

}  // namespace

std::string replay_json(const gateway::Snapshot& snapshot, const LogTally& tally, const Replayer& replayer) {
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
    write_rows(json.key("refused"), replayer.refused, {"route", "reason", "count"});
    write_rows(json.key("less_auth"), replayer.less_auth, {"from", "to", "count"});
    write_rows(json.key("credential_needed"), replayer.credential_needed, {"from", "to", "count"});
    write_rows(json.key("upstream_changes"), replayer.upstream_changes, {"from", "to", "count"});
    json.key("target_changes").array([&] {
      for (const auto& named : replayer.target_changes) {
        json.object([&] {
          json.member("route", named.first);
          json.member("from", named.second.from);
          json.member("to", named.second.to);
          json.member("count", named.second.count);
        });
      }
    });
  });
}

void print_replay(const gateway::Snapshot& snapshot, const LogTally& tally, const Replayer& replayer) {
  Replayer::PairCounts targets;
  for (const auto& [route, change] : replayer.target_changes)
    targets[{route, fmt::format("{} -> {}", change.from, change.to)}] = change.count;
  Replayer::PairCounts upstreams;
  for (const auto& [names, count] : replayer.upstream_changes)
    upstreams[{names.first, names.second + (names.first == names.second ? ", at other endpoints" : "")}] =
        count;
  fmt::print("{} request{}: {} change route, {} limited, {} undecided\n", replayer.total.requests,
             replayer.total.requests == 1 ? "" : "s", sum_of(replayer.route_changes), replayer.total.limited,
             replayer.total.undecided);
  for (const auto& [counts, what] :
       std::initializer_list<std::pair<const Replayer::PairCounts*, const char*>>{
           {&replayer.less_auth, "need no credential, or less authentication than before"},
           {&replayer.refused, "be refused"},
           {&replayer.credential_needed,
            "be refused unless they have a credential that the log does not show"},
           {&upstreams, "go to another upstream"},
           {&targets, "get another target"}}) {
    if (!counts->empty()) fmt::print("{} would now {}.\n", sum_of(*counts), what);
  }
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
  print_rows("Less authentication, by old and new route", replayer.less_auth, " -> ");
  print_rows("Refused, by route and reason", replayer.refused, ": ");
  print_rows("A credential is now needed, by old and new route", replayer.credential_needed, " -> ");
  print_rows("Upstream changes", upstreams, " -> ", "(the gateway)");
  print_rows("Target changes, by route, with the first as a sample", targets, ": ");
  print_rows("Limited clients, by limit and key", replayer.limited_clients, ": ");
}

}  // namespace tidegate::cli
