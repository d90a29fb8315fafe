#include "tidegate/http/headers.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <fmt/format.h>

#include "tidegate/config/fields.hpp"
#include "tidegate/config/reader.hpp"
#include "tidegate/http/field_syntax.hpp"
#include "tidegate/http/header_values.hpp"

namespace tidegate::http {

namespace {

template <class Word>
Word word_at(const char* bytes) {
  Word word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

constexpr std::uint64_t in_each_byte(std::uint8_t value) {
  return value * 0x0101010101010101U;
}

/// `lower` holds only lower-case letters, digits and hyphens, and `name` is a token, so one bit is the case.
template <std::size_t Size>
bool is(std::string_view name, const char (&lower)[Size]) {
  constexpr std::size_t length = Size - 1;
  using Word = std::conditional_t<length >= 8, std::uint64_t,
                                  std::conditional_t<length >= 4, std::uint32_t, std::uint16_t>>;
  for (std::size_t i = 0; i < length; i += sizeof(Word)) {
    const std::size_t at = std::min(i, length - sizeof(Word));
    if ((word_at<Word>(name.data() + at) | static_cast<Word>(in_each_byte(0x20))) !=
        word_at<Word>(lower + at))
      return false;
  }
  return true;
}

/// A CGI backend takes X_Forwarded_For for X-Forwarded-For.
bool imitates_forwarded(std::string_view name) {
  std::string folded = lowercase(name);
  std::ranges::replace(folded, '_', '-');
  return folded.starts_with("x-forwarded-") || folded == "x-real-ip";
}

}  // namespace

Field field_of(std::string_view name) {
  if (name.empty()) return Field::other;
  const auto either = [&](const auto& lower, Field field, Field otherwise = Field::other) {
    return is(name, lower) ? field : otherwise;
  };
  if (to_lower(name.front()) == 'x') {
    if (contains(name, "_")) return imitates_forwarded(name) ? Field::forwarded_other : Field::other;
    if (name.size() > 5 && is(name, "x-b3-")) return Field::b3;
    if (name.size() == 9) return either("x-real-ip", Field::forwarded_other);
    if (name.size() == 12) return either("x-request-id", Field::x_request_id);
    if (name.size() < 12 || !is(name, "x-forwarded-")) return Field::other;
    name.remove_prefix(12);
    if (iequals(name, "for")) return Field::x_forwarded_for;
    if (iequals(name, "proto")) return Field::x_forwarded_proto;
    return iequals(name, "host") ? Field::x_forwarded_host : Field::forwarded_other;
  }
  switch (name.size()) {
    case 2:
      return either("te", Field::te, either("b3", Field::b3));
    case 4:
      return either("host", Field::host, either("date", Field::date));
    case 6:
      return either("cookie", Field::cookie,
                    either("origin", Field::origin, either("expect", Field::expect)));
    case 7:
      return either("upgrade", Field::upgrade, either("trailer", Field::trailer));
    case 9:
      return either("forwarded", Field::forwarded_other);
    case 10:
      return either("connection", Field::connection,
                    either("user-agent", Field::user_agent,
                           either("keep-alive", Field::keep_alive, either("tracestate", Field::tracestate))));
    case 11:
      return either("grpc-status", Field::grpc_status, either("traceparent", Field::traceparent));
    case 12:
      return either("content-type", Field::content_type);
    case 13:
      return either("authorization", Field::authorization);
    case 14:
      return either("content-length", Field::content_length, either("http2-settings", Field::http2_settings));
    case 16:
      return either("proxy-connection", Field::proxy_connection);
    case 17:
      return either("transfer-encoding", Field::transfer_encoding);
    case 18:
      return either("proxy-authenticate", Field::proxy_auth);
    case 19:
      return either("proxy-authorization", Field::proxy_auth);
    default:
      return Field::other;
  }
}

Headers& Headers::operator=(const Headers& other) {
  if (this == &other) return *this;
  clear();
  for (const Header& header : other)
    add_borrowed(header.field, text.keep(header.name), text.keep(header.value));
  return *this;
}

std::string_view Headers::get(Field field) const {
  if (!has(field)) return {};
  return std::ranges::find(list_, field, &Header::field)->value;
}

std::optional<std::string_view> Headers::find(std::string_view name) const {
  for (const Header& header : list_) {
    if (iequals(header.name, name)) return header.value;
  }
  return std::nullopt;
}

std::optional<std::string_view> Headers::joined(std::string_view name) const {
  std::optional<std::string_view> first;
  std::string rest;
  for (const Header& header : list_) {
    if (!iequals(header.name, name)) continue;
    if (first) {
      rest.append(header.field == Field::cookie ? "; " : ", ").append(header.value);
    } else {
      first = header.value;
    }
  }
  return rest.empty() ? first : text.join({*first, rest});
}

bool lists_token(std::string_view list, std::string_view token) {
  while (!list.empty()) {
    if (iequals(trim(take_until(list, ',')), token)) return true;
  }
  return false;
}

bool Headers::lists(Field field, std::string_view token) const {
  return has(field) && std::ranges::any_of(list_, [&](const Header& header) {
           return header.field == field && lists_token(header.value, token);
         });
}

namespace {

void require_valid(std::string_view name, std::string_view value) {
  if (!is_token(name)) throw std::invalid_argument("a header's name is not a token");
  if (!is_field_value(value))
    throw std::invalid_argument(fmt::format("the value for {} holds a control character", name));
}

}  // namespace

void Headers::add(std::string_view name, std::string_view value) {
  require_valid(name, value);
  add_borrowed(text.keep(name), text.keep(value));
}

void Headers::set(std::string_view name, std::string_view value) {
  require_valid(name, value);
  set_borrowed(text.keep(name), text.keep(value));
}

void Headers::add_number(std::string_view name, std::int64_t value) {
  const fmt::format_int digits(value);
  add_borrowed(text.keep(name), text.keep({digits.data(), digits.size()}));
}

void Headers::set_borrowed(std::string_view name, std::string_view value) {
  const auto named = [&](const Header& header) { return iequals(header.name, name); };
  const auto first = std::ranges::find_if(list_, named);
  if (first == list_.end()) return add_borrowed(name, value);
  first->value = value;
  repeated_ &= ~set_of(first->field);
  list_.erase(std::remove_if(first + 1, list_.end(), named), list_.end());
}

void Headers::remove(std::string_view name) {
  if (std::erase_if(list_, [&](const Header& header) { return iequals(header.name, name); }) == 0) return;
  present_ = 0;
  for (const Header& header : list_) present_ |= set_of(header.field);
  repeated_ &= present_;
}

void Headers::remove_any(std::uint32_t fields) {
  if (!has_any(fields)) return;
  std::erase_if(list_, [&](const Header& header) { return (set_of(header.field) & fields) != 0; });
  present_ &= ~fields;
  repeated_ &= ~fields;
}

bool is_token(std::string_view text) {
  return !text.empty() && token_length(text) == text.size();
}

bool is_field_value(std::string_view text) {
  return field_value_length(text) == text.size();
}

std::string_view credentials(const Headers& headers, std::string_view scheme) {
  // A backend might read the other one.
  if (headers.repeats(Field::authorization)) return {};
  std::string_view value = headers.get(Field::authorization);
  return iequals(take_until(value, ' '), scheme) ? trim(value) : std::string_view();
}

void remove_with_lookalikes(Headers& headers, std::string_view name) {
  // Content_Length is an ordinary name, and must not take Content-Length with it.
  const auto alike = [&](const Header& header) {
    return (set_of(header.field) & framing_fields) != 0 ? iequals(header.name, name)
                                                        : is_lookalike(header.name, name);
  };
  for (auto found = std::ranges::find_if(headers, alike); found != headers.end();
       found = std::ranges::find_if(headers, alike))
    headers.remove(found->name);
}

void tidy_trailers(Headers& trailers) {
  trailers.remove_any(hop_by_hop | set_of(Field::host, Field::content_length, Field::trailer, Field::expect,
                                          Field::authorization, Field::cookie, Field::x_forwarded_for,
                                          Field::x_forwarded_proto, Field::x_forwarded_host,
                                          Field::forwarded_other));
}

std::string checked_header_name(std::string_view name) {
  if (!is_token(name)) throw config::Invalid(fmt::format("\"{}\" is not a header name", name));
  return std::string(name);
}

std::string checked_settable_header(std::string_view name) {
  std::string checked = checked_header_name(name);
  if (field_of(name) == Field::host) throw config::Invalid("Host is changed with the route's rewrite.host");
  if ((set_of(field_of(name)) & framing_fields) != 0) {
    throw config::Invalid(fmt::format("{} belongs to the connection, and the gateway sets it", name));
  }
  return checked;
}

std::string checked_header_value(std::string_view value) {
  if (!is_field_value(value))
    throw config::Invalid("a header's value cannot hold a line break or another control character");
  return std::string(value);
}

bool names_credential(std::string_view name) {
  constexpr auto words = std::to_array<std::string_view>(
      {"auth", "cookie", "credential", "jwt", "key", "passw", "secret", "session", "signature", "token"});
  const std::string lower = lowercase(name);
  return lower != "www-authenticate" &&
         std::ranges::any_of(words, [&](std::string_view word) { return contains(lower, word); });
}

void note_if_unsendable(const config::Fields& fields, std::string_view key, std::string_view credential) {
  if (fields.checking() && !is_field_value(credential))
    fields.note(key,
                "holds a line break or another control character, so no header can match it; save it as one "
                "line of UTF-8");
}

void hide_if_credential(const config::Fields& fields, std::string_view name, const std::string& value) {
  if (names_credential(name)) fields.reader().secrets.insert(value);
}

std::string checked_method(std::string_view method) {
  if (!is_token(method))
    throw config::Invalid(fmt::format("\"{}\" is not a method; a list is written as [GET, POST]", method));
  return uppercase(method);
}

}  // namespace tidegate::http
