#include "terminal.hpp"

#include <csignal>
#include <thread>

#include <poll.h>
#include <unistd.h>

#include "tidegate/base/environment.hpp"
#include "tidegate/base/json_reader.hpp"
#include "tidegate/base/text.hpp"

namespace tidegate::cli {

namespace {

bool uses_colour() {
  static const bool uses = ::isatty(STDOUT_FILENO) == 1 && environment_variable("NO_COLOR").empty() &&
                           environment_variable("TERM") != "dumb";
  return uses;
}

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(printable(text), [](char byte) { return (byte & 0xc0) != 0x80; }));
}

}  // namespace

void exit_when_output_closes() {
  std::signal(SIGPIPE, [](int /*signal*/) { std::_Exit(0); });
  std::thread([] {
    // With no events asked for, only an error or a hang-up ends the wait.
    pollfd output{STDOUT_FILENO, 0, 0};
    while (::poll(&output, 1, -1) < 0 && errno == EINTR) {
    }
    if ((output.revents & (POLLERR | POLLHUP)) != 0) std::_Exit(0);
  }).detach();
}

void flush_output() {
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write the output: " + errno_text(errno));
}

std::string styled(std::string_view text, Tone tone) {
  constexpr auto codes = std::to_array<std::string_view>({"", "2", "32", "33", "31"});
  if (tone == Tone::plain || text.empty() || !uses_colour()) return printable(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", codes[static_cast<std::size_t>(tone)], printable(text));
}

Tone tone_of_status(std::int64_t status) {
  return status >= 500 ? Tone::bad : status >= 400 ? Tone::warning : Tone::good;
}

std::string format_latency(double seconds) {
  if (seconds >= 0.9995) return fmt::format("{:.{}f}s", seconds, seconds < 100 ? 2 : 0);
  return fmt::format("{:.{}f}ms", 1000 * seconds, seconds < 0.01 ? 1 : 0);
}

std::string_view time_of_day(std::string_view timestamp) {
  take_until(timestamp, 'T');
  return timestamp.substr(0, std::string_view("00:00:00.000").size());
}

double number_at(const boost::json::value& root, std::initializer_list<std::string_view> path) {
  const boost::json::value& value = value_at(root, path);
  return value.is_number() ? value.to_number<double>() : 0;
}

std::string padded(const Table::Cell& cell, std::size_t width, bool is_numeric) {
  const std::string padding(width - std::min(width, width_of(cell.text)), ' ');
  return is_numeric ? padding + styled(cell.text, cell.tone) : styled(cell.text, cell.tone) + padding;
}

void Table::print() const {
  if (rows_.empty()) return;
  Row titles;
  std::vector<std::size_t> widths;
  for (const Column& column : columns_) {
    std::size_t width = column.title.size();
    for (const Row& row : rows_) width = std::max(width, width_of(row[widths.size()].text));
    widths.push_back(width);
    titles.push_back({std::string(column.title), Tone::faint});
  }
  const auto print_row = [&](const Row& row) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i)
      line += padded(row[i], widths[i], columns_[i].is_numeric) + "  ";
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  };
  fmt::print("\n");
  print_row(titles);
  for (const Row& row : rows_) print_row(row);
}

}  // namespace tidegate::cli
