#include <algorithm>
#include <cmath>
#include <optional>

#include <fmt/format.h>

#include "spring_properties.hpp"
#include "tidegate/http/reason.hpp"

namespace tidegate::importers {

namespace {

using Units = std::initializer_list<std::pair<std::string_view, double>>;

/// Adds up terms such as "1m30s".
std::optional<double> quantity_of(std::string_view text, Units units) {
  constexpr std::string_view digits = "0123456789.-";
  double sum = 0;
  while (!text.empty()) {
    const std::size_t unit_start = std::min(text.find_first_not_of(digits), text.size());
    const std::size_t end = std::min(text.find_first_of(digits, unit_start), text.size());
    const std::optional<double> number = parse_number<double>(text.substr(0, unit_start));
    const auto* unit =
        std::ranges::find(units, trim(text.substr(unit_start, end - unit_start)), &Units::value_type::first);
    if (!number || unit == units.end()) return std::nullopt;
    sum += *number * unit->second;
    text.remove_prefix(end);
  }
  return sum;
}

}  // namespace

double milliseconds_in(const Value& value, double otherwise, double unit) {
  std::string text = lowercase(trim(value.fixed()));
  if (text.empty()) return otherwise;
  // ISO 8601, as in PT1M30S.
  if (text.starts_with('p')) std::erase_if(text, [](char c) { return c == 'p' || c == 't'; });
  if (const auto sum = quantity_of(text, {{"", unit},
                                          {"ns", 1e-6},
                                          {"us", 1e-3},
                                          {"ms", 1},
                                          {"s", 1e3},
                                          {"m", 60e3},
                                          {"h", 3600e3},
                                          {"d", 86400e3}}))
    return *sum;
  throw Broken(value.at, fmt::format("{} is no duration", text));
}

std::int64_t bytes_in(const Value& value, std::int64_t otherwise) {
  const std::string text = lowercase(trim(value.fixed()));
  if (text.empty()) return otherwise;
  const auto sum =
      quantity_of(text, {{"", 1}, {"b", 1}, {"kb", 0x1p10}, {"mb", 0x1p20}, {"gb", 0x1p30}, {"tb", 0x1p40}});
  if (!sum || std::abs(*sum) > 0x1p60) throw Broken(value.at, fmt::format("{} is no size", text));
  return std::llround(*sum);
}

int status_named(const std::string& name, Origin at) {
  if (const auto number = parse_number<int>(name)) return *number;
  // Spring's names where they are not the reason phrases.
  for (const auto& [own, status] : {std::pair("movedtemporarily", 302),
                                    {"requestentitytoolarge", 413},
                                    {"contenttoolarge", 413},
                                    {"iamateapot", 418},
                                    {"unprocessablecontent", 422}}) {
    if (relaxed(name) == own) return status;
  }
  for (int status = 100; status < 600; ++status) {
    std::string text(http::status_text(status));
    std::erase(text, ' ');
    if (!text.empty() && relaxed(text) == relaxed(name)) return status;
  }
  throw Unsupported(at, fmt::format("the status {} is not known; write its number", name));
}

}  // namespace tidegate::importers
