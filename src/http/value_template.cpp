#include "tidegate/http/value_template.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::http {

using Kind = ValueTemplate::Part::Kind;

namespace {

/// JSON, and a GUID in braces, are meant as they stand. So are CSS and scripts, in a reply.
bool looks_like_name(std::string_view text, ValueTemplate::Stage stage) {
  const std::string_view marks = stage == ValueTemplate::Stage::reply ? "_-." : "_-.: ";
  return std::ranges::any_of(text, [](char c) { return is_alnum(c) && hex_value(c) < 0; }) &&
         std::ranges::all_of(text, [&](char c) {
           return is_alnum(c) || contains(marks, {&c, 1});
         });
}

}  // namespace

ValueTemplate::ValueTemplate(std::string_view text, const TextSet& parameters, Stage stage) : stage_(stage) {
  std::string plain;
  while (!text.empty()) {
    const std::size_t close = text.starts_with('{') ? text.find_first_of("{}", 1) : std::string_view::npos;
    const std::string_view name =
        close != std::string_view::npos && text[close] == '}' ? text.substr(1, close - 1) : "";
    if (auto part = placeholder(name, parameters)) {
      if (!plain.empty()) parts_.push_back({Kind::text, std::exchange(plain, {})});
      parts_.push_back(std::move(*part));
      text.remove_prefix(close + 1);
    } else {
      if (looks_like_name(name, stage)) unknown_names_.emplace_back(name);
      plain += text.front();
      text.remove_prefix(1);
    }
  }
  if (!plain.empty()) parts_.push_back({Kind::text, plain});
}

ValueTemplate ValueTemplate::literal(std::string_view text) {
  ValueTemplate value;
  value.parts_.push_back({Kind::text, std::string(text)});
  return value;
}

std::optional<ValueTemplate::Part> ValueTemplate::placeholder(std::string_view name,
                                                              const TextSet& parameters) const {
  using From = Attribute::Kind;
  const std::string whole(name);
  const auto attribute = [&](From from, std::string_view key = {}) {
    return Part{Kind::attribute, whole, {from, std::string(key)}};
  };
  const bool has_reply = stage_ == Stage::reply;
  if (name == "request_id") return Part{Kind::request_id, whole};
  if (name == "route") return Part{Kind::route, whole};
  if (name == "client_ip") return attribute(From::ip);
  if (name == "consumer") return attribute(From::consumer);
  if (name == "status" && has_reply) return Part{Kind::status, whole};
  if (name == "reason" && has_reply) return Part{Kind::reason, whole};
  if (name == "method") return Part{Kind::method, whole, {}, true};
  for (const std::string_view attribute_name : {"host", "path", "plan", "groups", "credential"}) {
    if (name == attribute_name) return Part{Kind::attribute, whole, Attribute::parse(name), true};
  }
  if (parameters.contains(name)) return attribute(From::param, name);
  const std::string_view source = take_until(name, '.');
  if (name.empty()) return std::nullopt;
  if (source == "claim") return attribute(From::claim, name);
  if (source == "header") return attribute(From::header, lowercase(name));
  if (source == "query") return attribute(From::query, name);
  if (source == "cookie") return attribute(From::cookie, name);
  if (source == "response" && has_reply)
    return Part{Kind::response_header, whole, {From::header, lowercase(name)}};
  return std::nullopt;
}

std::optional<std::string_view> ValueTemplate::read(const Part& part, Exchange& exchange,
                                                    const Context& context) {
  if (part.yields_to_parameter) {
    if (const auto value = Attribute{Attribute::Kind::param, part.text}.read(exchange)) return value;
  }
  const Response& response = exchange.response;
  switch (part.kind) {
    case Kind::text:
      return part.text;
    case Kind::request_id:
      return exchange.request_id();
    case Kind::route:
      return context.route;
    case Kind::method:
      return exchange.request.method;
    case Kind::attribute:
      return part.attribute.read(exchange);
    case Kind::status:
      return exchange.keep(std::to_string(context.status));
    case Kind::reason:
      return unless_empty(info(exchange.failure.reason).name);
    case Kind::response_header:
      // The gateway's own replies get this header only as they are written.
      if (part.attribute.name == "content-length" && response.length)
        return exchange.keep(std::to_string(*response.length));
      return response.headers.joined(part.attribute.name);
  }
  return std::nullopt;
}

std::optional<std::string_view> ValueTemplate::fill_header(Exchange& exchange, const Context& context) const {
  const auto whole = fill(exchange, context, [](const Part& /*part*/, std::optional<std::string_view> value) {
    return value && is_field_value(*value) ? value : std::nullopt;
  });
  // A backend would trim " admin" into another's name.
  return whole && trim(*whole).size() == whole->size() ? whole : std::nullopt;
}

bool ValueTemplate::needs_caller(const TextSet& parameters) const {
  return std::ranges::any_of(parts_, [&](const Part& part) {
    return part.attribute.is_of_caller() && !(part.yields_to_parameter && parameters.contains(part.text));
  });
}

void ValueTemplate::note_unknown_names(config::Reader& reader, const config::Place& place,
                                       std::string_view label, const TextSet& parameters) const {
  for (const std::string& name : unknown_names_)
    reader.note(place, fmt::format("{}: {}", label, advice(name, parameters)));
}

std::string ValueTemplate::advice(std::string_view unknown_name, const TextSet& parameters) const {
  const std::size_t dot = unknown_name.find_first_of(".:");
  const std::string_view key = dot == std::string_view::npos ? "NAME" : unknown_name.substr(dot + 1);
  std::vector<std::string> known = {"{client_ip}", "{request_id}", "{route}", "{consumer}", "{host}",
                                    "{path}",      "{method}",     "{plan}",  "{groups}",   "{credential}"};
  for (const std::string_view source : {"claim", "header", "query", "cookie"})
    known.push_back(fmt::format("{{{}.{}}}", source, key));
  if (stage_ == Stage::reply)
    known.insert(known.end(), {"{status}", "{reason}", fmt::format("{{response.{}}}", key)});
  for (const std::string& parameter : parameters) known.push_back('{' + parameter + '}');
  const std::string written = fmt::format("{{{}}}", unknown_name);
  const std::vector<std::string_view> candidates(known.begin(), known.end());
  const std::string hint = config::suggest(written, candidates);
  return fmt::format(
      "{} is no placeholder, and is sent as it stands{}", written,
      hint.empty() ? "; write one such as {consumer}, or a parameter of the route's path" : hint);
}

}  // namespace tidegate::http
