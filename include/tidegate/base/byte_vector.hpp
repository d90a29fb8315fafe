#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace tidegate {

/// Sixteen bytes that are compared at once, with SSE2 or NEON.
using ByteVector = unsigned char __attribute__((vector_size(16)));
/// The result of such a comparison.
using ByteMask = signed char __attribute__((vector_size(16)));

inline ByteVector vector_at(const char* bytes) {
  ByteVector vector;
  std::memcpy(&vector, bytes, sizeof vector);
  return vector;
}

/// The position of the first byte for which the comparison held, or 16.
inline std::size_t first_set(ByteMask mask) {
#ifdef __SSE2__
  using Chars = char __attribute__((vector_size(16)));
  return std::countr_zero(static_cast<unsigned>(__builtin_ia32_pmovmskb128(std::bit_cast<Chars>(mask))) |
                          0x10000U);
#else
  const auto [front, back] = std::bit_cast<std::array<std::uint64_t, 2>>(mask);
  const auto leading = [](std::uint64_t half) -> std::size_t {
    return (std::endian::native == std::endian::little ? std::countr_zero(half) : std::countl_zero(half)) / 8;
  };
  return front != 0 ? leading(front) : 8 + leading(back);
#endif
}

}  // namespace tidegate
