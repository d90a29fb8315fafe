#include "challenge_note.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/base/text.hpp"

namespace tidegate::acme {

std::string note_of(const std::optional<Challenge>& challenge) {
  if (!challenge) return {};
  return fmt::format("{} {} {}", challenge_names[static_cast<std::size_t>(challenge->type)], challenge->token,
                     challenge->key_authorization);
}

std::optional<Challenge> challenge_in(std::string_view note) {
  const auto* type = std::ranges::find(challenge_names, take_until(note, ' '));
  if (type == challenge_names.end()) return std::nullopt;
  const std::string_view token = take_until(note, ' ');
  return Challenge{static_cast<ChallengeType>(type - challenge_names.begin()), std::string(token),
                   std::string(note)};
}

}  // namespace tidegate::acme
