#pragma once

#include <cstdint>

#include "tidegate/cache/purge.hpp"

namespace tidegate::cache {

/// A purge as a gateway leaves it in Redis for the others. `value` is as `Purge::parse` takes it.
std::string note_of(std::int64_t gateway, Purge::Kind kind, std::string_view value);
/// Nothing if the note is that gateway's own.
std::optional<Purge> purge_in(std::string_view note, std::int64_t gateway);

}  // namespace tidegate::cache
