#include "value_template.hpp"

#include <fmt/format.h>

#include "tidegate/config/reader.hpp"
#include "tidegate/telemetry/request_record.hpp"

namespace tidegate::filters {

namespace {

/// JSON, and a GUID in braces, are meant as they stand.
bool looks_like_name(std::string_view text) {
  return std::ranges::any_of(text, [](char c) { return is_alnum(c) && hex_value(c) < 0; }) &&
         std::ranges::all_of(text, [](char c) {
           return is_alnum(c) || contains("_-.: ", {&c, 1});
         });
}

}  // namespace

std::string ValueTemplate::advice(std::string_view unknown_name, const TextSet& parameters) {
  const std::size_t dot = unknown_name.find_first_of(".:");
  const std::string_view key = dot == std::string_view::npos ? "NAME" : unknown_name.substr(dot + 1);
  std::vector<std::string> known = {"{client_ip}", "{request_id}", "{route}", "{consumer}"};
  for (const std::string_view source : {"claim", "header", "query"})
    known.push_back(fmt::format("{{{}.{}}}", source, key));
  for (const std::string& parameter : parameters) known.push_back('{' + parameter + '}');
  const std::string written = fmt::format("{{{}}}", unknown_name);
  const std::vector<std::string_view> candidates(known.begin(), known.end());
  const std::string hint = config::suggest(written, candidates);
  return fmt::format(
      "{} is no placeholder, and is sent as it stands{}", written,
      hint.empty() ? "; write one such as {consumer}, or a parameter of the route's path" : hint);
}

ValueTemplate::ValueTemplate(std::string_view text, const TextSet& parameters) {
  std::string plain;
  while (!text.empty()) {
    const std::size_t close = text.starts_with('{') ? text.find('}') : std::string_view::npos;
    if (auto part = close == std::string_view::npos ? std::nullopt
                                                    : placeholder(text.substr(1, close - 1), parameters)) {
      if (!plain.empty()) parts_.push_back({Part::Kind::text, std::exchange(plain, {})});
      parts_.push_back(std::move(*part));
      text.remove_prefix(close + 1);
    } else {
      if (close != std::string_view::npos && looks_like_name(text.substr(1, close - 1)))
        unknown_names_.emplace_back(text.substr(1, close - 1));
      plain += text.front();
      text.remove_prefix(1);
    }
  }
  if (!plain.empty()) parts_.push_back({Part::Kind::text, plain});
}

std::optional<ValueTemplate::Part> ValueTemplate::placeholder(std::string_view name,
                                                              const TextSet& parameters) {
  using From = http::Attribute::Kind;
  const auto attribute = [](From from, std::string_view key = {}) {
    return Part{Part::Kind::attribute, {}, {from, std::string(key)}};
  };
  if (name == "request_id") return Part{Part::Kind::request_id};
  if (name == "route") return Part{Part::Kind::route};
  if (name == "client_ip") return attribute(From::ip);
  if (name == "consumer") return attribute(From::consumer);
  if (parameters.contains(name)) return attribute(From::param, name);
  const std::string_view source = take_until(name, '.');
  if (name.empty()) return std::nullopt;
  if (source == "claim") return attribute(From::claim, name);
  if (source == "header") return attribute(From::header, lowercase(name));
  if (source == "query") return attribute(From::query, name);
  return std::nullopt;
}

std::optional<std::string_view> ValueTemplate::read(const Part& part, http::Exchange& exchange) {
  if (part.kind == Part::Kind::text) return part.text;
  if (part.kind == Part::Kind::request_id) return exchange.request_id();
  const auto value = part.kind == Part::Kind::route ? telemetry::RequestRecord::of(exchange).route
                                                    : part.attribute.read(exchange);
  return value && http::is_field_value(*value) ? value : std::nullopt;
}

std::optional<std::string_view> ValueTemplate::fill(http::Exchange& exchange) const {
  std::string_view whole;
  for (const Part& part : parts_) {
    const auto value = read(part, exchange);
    if (!value) return std::nullopt;
    whole = whole.empty() ? *value : exchange.request.headers.text.join({whole, *value});
  }
  // A backend would trim " admin" into another's name.
  return trim(whole).size() == whole.size() ? std::optional(whole) : std::nullopt;
}

}  // namespace tidegate::filters
