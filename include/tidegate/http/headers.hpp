#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tidegate/base/arena.hpp"
#include "tidegate/base/text.hpp"

namespace tidegate::config {
class Fields;
}

namespace tidegate::http {

/// The headers that the gateway itself acts on.
enum class Field : std::uint8_t {
  other,
  host,
  content_length,
  transfer_encoding,
  connection,
  keep_alive,
  proxy_connection,
  proxy_auth,
  te,
  trailer,
  upgrade,
  http2_settings,
  expect,
  cookie,
  authorization,
  content_type,
  user_agent,
  origin,
  date,
  grpc_status,
  traceparent,
  tracestate,
  /// b3 and X-B3-*.
  b3,
  x_request_id,
  x_forwarded_for,
  x_forwarded_proto,
  x_forwarded_host,
  /// Forwarded, X-Real-IP and the rest of X-Forwarded-*.
  forwarded_other,
};

Field field_of(std::string_view name);

/// A set of fields.
template <class... Fields>
constexpr std::uint32_t set_of(Fields... fields) {
  return ((1U << static_cast<unsigned>(fields)) | ...);
}

inline constexpr std::uint32_t hop_by_hop =
    set_of(Field::connection, Field::keep_alive, Field::proxy_connection, Field::proxy_auth, Field::te,
           Field::transfer_encoding, Field::upgrade, Field::http2_settings);
/// What only the gateway sets in a message that it sends.
inline constexpr std::uint32_t framing_fields = hop_by_hop | set_of(Field::content_length);

struct Header {
  Field field;
  std::string_view name;
  std::string_view value;
};

/// Headers in their order and spelling. They copy what they are given, but for the functions that say
/// "borrowed".
class Headers {
 public:
  Headers() = default;
  Headers(const Headers& other) { *this = other; }
  Headers& operator=(const Headers& other);

  auto begin() const { return list_.begin(); }
  auto end() const { return list_.end(); }
  bool empty() const { return list_.empty(); }
  std::size_t size() const { return list_.size(); }

  bool has(Field field) const { return has_any(set_of(field)); }
  bool has_any(std::uint32_t fields) const { return (present_ & fields) != 0; }
  bool repeats(Field field) const { return (repeated_ & set_of(field)) != 0; }

  /// The first value, or empty text.
  std::string_view get(Field field) const;
  std::optional<std::string_view> find(std::string_view name) const;

  /// All values of the name as one list.
  std::optional<std::string_view> joined(std::string_view name) const;

  /// Whether one of the field's comma-separated values is the token.
  bool lists(Field field, std::string_view token) const;

  /// Copies the text. Throws std::invalid_argument if it cannot stand in a header.
  void add(std::string_view name, std::string_view value);
  /// The text must be valid, and must outlive the headers or be kept in `text`.
  void add_borrowed(Field field, std::string_view name, std::string_view value) {
    repeated_ |= present_ & set_of(field);
    present_ |= set_of(field);
    // Filled in place, since a copy from the stack would wait for its own stores.
    Header& header = list_.emplace_back();
    header.field = field;
    header.name = name;
    header.value = value;
  }

  void add_borrowed(std::string_view name, std::string_view value) {
    add_borrowed(field_of(name), name, value);
  }
  void add_number(std::string_view name, std::int64_t value);

  /// Leaves one header of the name, in the place of the first.
  void set(std::string_view name, std::string_view value);
  void set_borrowed(std::string_view name, std::string_view value);
  void remove(std::string_view name);
  void remove_any(std::uint32_t fields);

  /// Views of the text stay valid.
  void swap(Headers& other) noexcept {
    list_.swap(other.list_);
    std::swap(present_, other.present_);
    std::swap(repeated_, other.repeated_);
    text.swap(other.text);
  }
  void clear() {
    list_.clear();
    present_ = repeated_ = 0;
    text.clear();
  }

  mutable Arena text;

 private:
  std::vector<Header> list_;
  std::uint32_t present_ = 0;
  std::uint32_t repeated_ = 0;
};

bool is_token(std::string_view text);
bool is_field_value(std::string_view text);

/// Whether one of the comma-separated values is the token, in any case.
bool lists_token(std::string_view list, std::string_view token);

/// What follows the scheme in the one Authorization header, or empty text.
std::string_view credentials(const Headers& headers, std::string_view scheme);

/// Removes a header, and those that a CGI backend would take for it, as X_User for X-User.
void remove_with_lookalikes(Headers& headers, std::string_view name);

/// Removes what a trailer must not carry: framing, routing and who the client is.
void tidy_trailers(Headers& trailers);

/// For config values. They throw config::Invalid.
std::string checked_header_name(std::string_view name);
std::string checked_settable_header(std::string_view name);
std::string checked_header_value(std::string_view value);
std::string checked_method(std::string_view method);

/// Whether the name has a word such as "key" or "secret" in it.
bool names_credential(std::string_view name);
/// Notes a credential that no client can put in a header, as one from a file with a blank last line.
void note_if_unsendable(const config::Fields& fields, std::string_view key, std::string_view credential);
/// Keeps a config's value off the admin pages, if its header or query parameter is named like a credential.
void hide_if_credential(const config::Fields& fields, std::string_view name, const std::string& value);

}  // namespace tidegate::http
