#include "../../src/acme/challenge_note.hpp"
#include "../../src/cache/purge_note.hpp"
#include "fuzz/common.hpp"
#include "fuzz/targets.hpp"

namespace tidegate::test {

void fuzz_redis_note(std::string_view input) {
  const std::optional<acme::Challenge> challenge = acme::challenge_in(input);
  require(acme::challenge_in(acme::note_of(challenge)) == challenge, "a challenge can be noted again");

  using cache::Purge;
  const std::optional<Purge> purge = cache::purge_in(input, 1);
  require(!purge || purge->text.empty() == (purge->kind == Purge::Kind::all), "only `all` has no value");
  const std::string note = cache::note_of(1, Purge::Kind::url, input);
  require(!cache::purge_in(note, 1) && cache::purge_in(note, 2), "a purge reaches the other gateways alone");
}

}  // namespace tidegate::test
