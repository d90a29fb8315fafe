#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tidegate::auth {

/// Takes either alphabet, with or without padding.
std::optional<std::string> decode_base64(std::string_view text);

}  // namespace tidegate::auth
