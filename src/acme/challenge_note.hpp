#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tidegate/acme/conversation.hpp"

namespace tidegate::acme {

/// What a lock in Redis carries, so that the other gateways can answer its holder's challenge.
std::string note_of(const std::optional<Challenge>& challenge);
/// Nothing for an empty note, or for a type that only a later release knows.
std::optional<Challenge> challenge_in(std::string_view note);

}  // namespace tidegate::acme
