#include <cstdlib>
#include <list>

#include "fuzz/common.hpp"
#include "fuzz/targets.hpp"
#include "support/files.hpp"
#include "tidegate/cache/purge.hpp"
#include "tidegate/telemetry/tap_filter.hpp"

namespace tidegate::test {

namespace {

void check_purges(std::string_view text) {
  using cache::Purge;
  for (const auto kind : {Purge::Kind::url, Purge::Kind::prefix, Purge::Kind::route, Purge::Kind::tag}) {
    unless_refused<config::Invalid>(
        [&] { require(!Purge::parse(kind, text).text.empty(), "only `all` purges everything"); });
  }
}

void check_glob(std::string_view pattern) {
  // The first two would lead out of the folder, and a long row of ** is slow until it meets its bound.
  if (pattern.starts_with('/') || contains(pattern, "..") || pattern.size() > 100) return;
  static const TempDir dir;
  [[maybe_unused]] static const std::array files = {
      dir.write("main.yaml", ""), dir.write("teams/shop/cart.yaml", ""), dir.write("teams/shop/.a.yaml", "")};
  unless_refused<config::Invalid>([&] {
    for (const std::filesystem::path& file : config::Glob{dir.path(), std::string(pattern)}.expand().files)
      require(is_regular_file(file), "a glob finds only files");
  });
}

void check_calendars(std::string_view timestamp) {
  using ratelimit::Calendar;
  // A calendar is asked only about what a clock may say.
  constexpr Micros year_2200 = 7'258'118'400'000'000;
  const Micros time = parse_timestamp(timestamp).value_or(-1);
  if (time < 0 || time > year_2200) return;
  // These have changed their clocks at midnight, by half an hour, and by a whole day.
  for (const std::string zone : {"America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia"}) {
    for (std::size_t unit = 0; unit < Calendar::unit_names.size(); ++unit) {
      const Calendar& calendar = Calendar::of(static_cast<Calendar::Unit>(unit), zone);
      const Calendar::Window window = calendar.window_at(time);
      require(window.start <= time && time < window.end, "a time lies in its window");
      require(std::ranges::is_sorted(calendar.starts_around(time)), "windows follow each other");
    }
  }
}

void check_otel_variables(std::string_view lines) {
  // The environment borrows them. With setenv it would keep a copy of each for good.
  std::list<std::string> variables;
  while (!lines.empty()) {
    std::string line(take_until(lines, '\n'));
    line.resize(std::min(line.size(), line.find('\0')));
    // A client's certificate without its key is an error.
    if (line.starts_with("OTEL_") && contains(line, "=") && !contains(line, "_CLIENT_"))
      ::putenv(variables.emplace_back(std::move(line)).data());
  }
  if (variables.empty()) return;
  const gateway::Loaded loaded = load_text("listeners: [{address: '127.0.0.1:0'}]\ntracing: {}");
  for (const std::string& variable : variables) ::unsetenv(variable.substr(0, variable.find('=')).c_str());
  require(loaded.snapshot != nullptr, "a bad variable is only ignored");
}

}  // namespace

/// The short texts that an operator writes. All but the variables are the first line.
void fuzz_settings(std::string_view input) {
  check_otel_variables(input);
  const std::string_view line = take_until(input, '\n');
  unless_refused<config::Invalid>([&] { telemetry::TapFilter::parse(line); });
  check_purges(line);
  check_glob(line);
  check_calendars(line);
}

}  // namespace tidegate::test
