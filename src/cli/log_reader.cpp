#include "tidegate/cli/log_reader.hpp"

#include <algorithm>
#include <ctime>
#include <map>
#include <memory>
#include <span>

#include <boost/json/basic_parser_impl.hpp>

#include "tidegate/base/text.hpp"

namespace tidegate::cli {

namespace {

constexpr std::size_t max_line = 8 * 1024 * 1024;
// Workers write in batches of 100 ms, so this covers some 300,000 requests a second.
constexpr std::size_t look_ahead = 32768;
constexpr std::size_t look_ahead_bytes = 64 * 1024 * 1024;

/// Cuts a line that is too long, so that it is skipped.
bool read_line(std::istream& input, std::span<char> buffer, std::string_view& line) {
  input.getline(buffer.data(), static_cast<std::streamsize>(buffer.size()));
  const auto count = static_cast<std::size_t>(input.gcount());
  if (count == 0) return false;
  line = {buffer.data(), input.good() ? count - 1 : count};
  if (input.fail() && !input.bad()) {
    input.clear();
    input.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return true;
}

/// Takes a line's top-level strings as they are parsed. Building a tree first would double the cost.
struct Members {
  using Error = boost::json::error_code;
  using Text = boost::json::string_view;
  static constexpr std::size_t max_object_size = max_line, max_array_size = max_line, max_key_size = max_line,
                               max_string_size = max_line;

  std::string* place_of(std::string_view key) {
    static constexpr std::array<std::pair<std::string_view, std::string LogEntry::*>, 13> kept = {
        {{"client", &LogEntry::client_text},
         {"listener", &LogEntry::listener},
         {"method", &LogEntry::method},
         {"host", &LogEntry::host},
         {"target", &LogEntry::target},
         {"route", &LogEntry::route},
         {"upstream", &LogEntry::upstream},
         {"fallback", &LogEntry::fallback},
         {"cache", &LogEntry::cache},
         {"consumer", &LogEntry::consumer},
         {"plan", &LogEntry::plan},
         {"credential", &LogEntry::credential},
         {"user_agent", &LogEntry::user_agent}}};
    for (const auto& [name, member] : kept) {
      if (key.size() == name.size() && key.front() == name.front() && key == name) return &(entry.*member);
    }
    return key == "time" ? &time : key == "reason" ? &reason : nullptr;
  }

  bool on_key(Text key, std::size_t /*size*/, Error& /*error*/) {
    next = depth == 1 ? place_of(key) : nullptr;
    if (next != nullptr) next->clear();
    request_keys += next == &entry.method || next == &entry.target ? 1 : 0;
    return true;
  }
  bool on_string_part(Text text, std::size_t /*size*/, Error& /*error*/) {
    if (next != nullptr && depth == 1) next->append(text);
    return true;
  }
  bool on_string(Text text, std::size_t size, Error& error) { return on_string_part(text, size, error); }
  bool on_object_begin(Error& /*error*/) { return ++depth > 0; }
  bool on_array_begin(Error& /*error*/) { return ++depth > 0; }
  bool on_object_end(std::size_t /*size*/, Error& /*error*/) { return --depth >= 0; }
  bool on_array_end(std::size_t /*size*/, Error& /*error*/) { return --depth >= 0; }

  static constexpr auto ignore = [](auto&&...) { return true; };
  static constexpr auto ignore_text = [](Text, Error&) { return true; };
  static constexpr auto ignore_number = [](auto, Text, Error&) { return true; };
  static constexpr auto on_document_begin = ignore, on_document_end = ignore, on_bool = ignore,
                        on_null = ignore;
  static constexpr auto on_number_part = ignore_text, on_comment_part = ignore_text, on_comment = ignore_text;
  static constexpr auto on_int64 = ignore_number, on_uint64 = ignore_number, on_double = ignore_number;
  static constexpr auto on_key_part = [](Text, std::size_t, Error&) { return true; };

  LogEntry entry;
  std::string time, reason;
  std::string* next = nullptr;
  int depth = 0;
  int request_keys = 0;
};

}  // namespace

std::optional<LogEntry> LogEntry::parse(std::string_view line) {
  boost::json::basic_parser<Members> parser({});
  boost::json::error_code error;
  const std::size_t used = parser.write_some(false, line.data(), line.size(), error);
  Members& found = parser.handler();
  const std::optional<Micros> time = parse_timestamp(found.time);
  const std::optional<net::Ip> client = net::Ip::from(found.entry.client_text);
  if (error || used < line.size() || found.request_keys < 2 || !time || !client) return std::nullopt;
  const auto* const reason = std::ranges::find(http::reasons, found.reason, &http::ReasonInfo::name);
  found.entry.time = *time;
  found.entry.client = *client;
  if (reason != http::reasons.end())
    found.entry.reason = static_cast<http::Reason>(reason - http::reasons.begin());
  return std::move(found.entry);
}

void read_log(std::istream& input, LogTally& tally, const std::function<void(LogEntry&&)>& take) {
  struct Held {
    LogEntry entry;
    std::size_t bytes;
  };
  std::multimap<Micros, Held> held;
  std::size_t held_bytes = 0;
  const auto release_first = [&] {
    take(std::move(held.begin()->second.entry));
    held_bytes -= held.begin()->second.bytes;
    held.erase(held.begin());
  };
  const auto buffer = std::make_unique_for_overwrite<char[]>(max_line);
  for (std::string_view line; read_line(input, {buffer.get(), max_line}, line);) {
    ++tally.lines;
    line = without_bom(line);
    if (line.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    if (std::optional<LogEntry> entry = LogEntry::parse(line)) {
      const Micros time = entry->time;
      held.emplace_hint(held.end(), time, Held{std::move(*entry), line.size()});
      held_bytes += line.size();
    } else if (tally.skipped++ == 0) {
      tally.first_skipped = tally.lines;
    }
    while (held.size() > look_ahead || held_bytes > look_ahead_bytes) release_first();
  }
  while (!held.empty()) release_first();
}

}  // namespace tidegate::cli
