#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tidegate::compression {

enum class DecodeResult { done, unknown_coding, malformed, too_large };

/// Undoes the codings that a Content-Encoding lists: gzip, deflate, br and zstd. It stops as soon as the
/// result passes `max_size`.
DecodeResult decode(std::string_view content_encoding, std::string& body, std::size_t max_size);

}  // namespace tidegate::compression
