#include "purge_note.hpp"

#include <fmt/format.h>

#include "tidegate/base/text.hpp"
#include "tidegate/config/scalars.hpp"

namespace tidegate::cache {

std::string note_of(std::int64_t gateway, Purge::Kind kind, std::string_view value) {
  return fmt::format("{} {} {}", gateway, Purge::kind_names[static_cast<std::size_t>(kind)], value);
}

std::optional<Purge> purge_in(std::string_view note, std::int64_t gateway) {
  if (parse_number<std::int64_t>(take_until(note, ' ')) == gateway) return std::nullopt;
  try {
    const auto kind =
        static_cast<Purge::Kind>(config::Choice{Purge::kind_names}.index_of(take_until(note, ' ')));
    return Purge::parse(kind, note);
  } catch (const config::Invalid&) {
    // A later release's kind of purge may cover anything.
    return Purge{};
  }
}

}  // namespace tidegate::cache
