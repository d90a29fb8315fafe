#include "tidegate/proxy/error_reply.hpp"

#include <fmt/format.h>

#include "tidegate/http/whole_body.hpp"

namespace tidegate::proxy {

using Part = http::ValueTemplate::Part;

namespace {

std::string checked_condition(std::string_view word) {
  if (word.empty() || !is_digit(word.front())) return std::string(http::info(http::parse_reason(word)).name);
  resilience::Statuses().add(word);
  if (word.front() < '4')
    throw config::Invalid(fmt::format("the gateway refuses with 4xx and 5xx, and never with {}", word));
  return lowercase(word);
}

std::string type_of(std::string_view body) {
  std::string start(body.substr(0, 256));
  std::erase_if(start, [](char c) { return c == ' ' || is_control(c); });
  if (start.starts_with('<')) return "text/html; charset=utf-8";
  const bool is_json = start.starts_with("{\"") || start.starts_with("{}") || start.starts_with('[');
  return is_json ? "application/json" : "text/plain; charset=utf-8";
}

std::string entity_of(char c) {
  return c == '&'   ? "&amp;"
         : c == '<' ? "&lt;"
         : c == '>' ? "&gt;"
         : c == '"' ? "&quot;"
                    : fmt::format("&#{};", int{c});
}

}  // namespace

void ErrorReply::describe(config::Fields& fields) {
  using namespace config;
  fields.add("when", when_, non_empty_list(Checked(checked_condition)),
             "Reasons, statuses and classes such as 5xx. By default, all.");
  fields.add("content_type", content_type_, Checked(http::checked_header_value),
             "By default JSON, or HTML or plain text for a body that starts as those do.");
  fields.require("body", body_text_, MaybeSecret{{true}},
                 "Text with placeholders, among them {reason} and {status}.");
  if (!fields.checking()) return;
  place_ = fields.place();
  if (content_type_.empty()) content_type_ = type_of(body_text_);
  for (const std::string& word : when_) {
    if (is_digit(word.front())) {
      statuses_.add(word);
    } else {
      reasons_.set(static_cast<std::size_t>(http::parse_reason(word)));
    }
  }
  const std::string type = lowercase(content_type_.substr(0, content_type_.find(';')));
  if (contains(type, "json")) syntax_ = Syntax::json;
  if (contains(type, "html") || contains(type, "xml")) syntax_ = Syntax::markup;
}

void ErrorReply::prepare(const ErrorReplies& list, const TextSet& parameters, config::Reader& reader) {
  bool all_are_taken = false;
  for (const auto& reply : list) {
    reply->body_ = {reply->body_text_, parameters, http::ValueTemplate::Stage::reply};
    reply->body_.note_unknown_names(reader, reply->place_, "body", parameters);
    if (reply->syntax_ == Syntax::json) reply->require_quoted_placeholders(reader);
    if (all_are_taken) reader.warn(reply->place_, "is never used, since an entry before it has no \"when\"");
    all_are_taken |= reply->when_.empty();
  }
}

void ErrorReply::require_quoted_placeholders(config::Reader& reader) const {
  bool is_quoted = false;
  for (const Part& part : body_.parts()) {
    if (part.kind != Part::Kind::text && part.kind != Part::Kind::status && !is_quoted)
      return reader.error(place_, fmt::format("body: {{{}}} is text, so JSON needs it in quotes; for another "
                                              "syntax, give a content_type",
                                              part.text));
    for (std::size_t i = 0; part.kind == Part::Kind::text && i < part.text.size(); ++i) {
      is_quoted ^= part.text[i] == '"';
      if (part.text[i] == '\\') ++i;
    }
  }
}

bool ErrorReply::fits(const http::Exchange& exchange) const {
  return when_.empty() || reasons_[static_cast<std::size_t>(exchange.failure.reason)] ||
         statuses_.contains(exchange.response.status);
}

std::string ErrorReply::escaped(std::string_view text) const {
  std::string out;
  if (syntax_ == Syntax::json) {
    append_json_string(out, text);
    return out.substr(1, out.size() - 2);
  }
  for (const char c : printable(text))
    out += syntax_ == Syntax::markup && contains("&<>\"'`", {&c, 1}) ? entity_of(c) : std::string(1, c);
  return out;
}

void ErrorReply::apply(std::string_view route, http::Exchange& exchange) const {
  http::Response& response = exchange.response;
  const auto body = body_.fill(exchange, {route, response.status}, [&](const Part& /*part*/, auto value) {
    return std::optional(exchange.keep(escaped(value.value_or(""))));
  });
  http::set_response_body(exchange, std::string(body.value()));
  if (exchange.request.method == "HEAD") response.body.reset();
  response.headers.set_borrowed("Content-Type", content_type_);
  response.headers.add_borrowed("X-Content-Type-Options", "nosniff");
}

}  // namespace tidegate::proxy
