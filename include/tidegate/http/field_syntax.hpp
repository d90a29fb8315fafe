#pragma once

#include <array>
#include <string_view>

#include "tidegate/base/byte_vector.hpp"
#include "tidegate/base/text.hpp"

// These are inline, since the parser calls them for each header of each message.

namespace tidegate::http {

inline constexpr auto token_bytes = [] {
  std::array<bool, 256> table{};
  for (std::size_t c = 1; c < 128; ++c) table[c] = is_alnum(static_cast<char>(c));
  for (const char c : std::string_view("!#$%&'*+-.^_`|~")) table[static_cast<unsigned char>(c)] = true;
  return table;
}();

/// Where the first byte that `is_marked` finds is, or where less than a vector is left.
[[gnu::always_inline]] inline std::size_t skip_unmarked(std::string_view text, const auto& is_marked) {
  std::size_t length = 0;
  for (; length + sizeof(ByteVector) <= text.size(); length += sizeof(ByteVector)) {
    const std::size_t first = first_set(is_marked(vector_at(text.data() + length)));
    if (first < sizeof(ByteVector)) return length + first;
  }
  return length;
}

/// How many bytes at the start of the text can stand in a header's name.
[[gnu::always_inline]] inline std::size_t token_length(std::string_view text) {
  // Nearly every name is all letters and hyphens.
  std::size_t length = skip_unmarked(
      text, [](ByteVector bytes) { return ((bytes | 0x20) - 'a' > 'z' - 'a') & (bytes != '-'); });
  while (length < text.size() && token_bytes[static_cast<unsigned char>(text[length])]) ++length;
  return length;
}

/// The same for its value.
[[gnu::always_inline]] inline std::size_t field_value_length(std::string_view text) {
  std::size_t length = skip_unmarked(text, [](ByteVector bytes) { return (bytes < 0x20) | (bytes == 0x7f); });
  while (length < text.size() && (!is_control(text[length]) || text[length] == '\t')) ++length;
  return length;
}

}  // namespace tidegate::http
