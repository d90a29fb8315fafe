#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tidegate::net {

/// Takes either alphabet, with or without padding.
std::optional<std::string> decode_base64(std::string_view text);

/// In the standard alphabet, with padding.
std::string encode_base64(std::string_view bytes);
/// In the alphabet for URLs, without padding.
std::string encode_base64_url(std::string_view bytes);

}  // namespace tidegate::net
