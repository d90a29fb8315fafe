#pragma once

#include <string_view>

#include "tidegate/http/headers.hpp"

namespace tidegate::http1 {

/// What to do with a value that goes on over further lines. RFC 9112 lets only a reply have one.
enum class Folding { refuse, unfold };

/// Reads lines of `name: value` up to an empty one, as views into `section`. Returns the error, or empty
/// text.
std::string_view parse_fields(std::string_view section, Folding folding, http::Headers& headers);

}  // namespace tidegate::http1
