#pragma once

#include <array>
#include <cstring>
#include <initializer_list>
#include <string_view>

namespace tidegate::auth {

/// Takes the same time wherever they differ.
bool same_secret(std::string_view a, std::string_view b);

/// SHA-256. A secret can be looked up by it, since no comparison's time then depends on its bytes.
struct Digest {
  static Digest of(std::initializer_list<std::string_view> parts);
  bool operator==(const Digest&) const = default;

  std::array<std::uint64_t, 4> words{};
};

struct DigestHash {
  std::size_t operator()(const Digest& digest) const noexcept { return digest.words[0]; }
};

}  // namespace tidegate::auth
