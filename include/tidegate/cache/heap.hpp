#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace tidegate::cache {

/// Memory for what is stored. malloc reuses the places that were freed last, so when large replies replace
/// small ones, their small parts stay spread over the old pages and keep up to 1.8 times `max_size` resident.
/// This heap fills one slab at a time, and gives each back to the system when it empties. For any thread.
namespace heap {

/// From this size on, an allocation has pages of its own.
inline constexpr std::size_t own_pages_from = 8 * 1024;

void* allocate(std::size_t size);
void free(void* memory, std::size_t size);
/// What an allocation of this size takes.
std::size_t footprint(std::size_t size);
/// What is resident in slabs, and not asked for.
std::uint64_t slack();

}  // namespace heap

template <class T>
struct HeapAllocator {
  using value_type = T;

  HeapAllocator() = default;
  template <class Other>
  HeapAllocator(const HeapAllocator<Other>& /*other*/) {
  }  // NOLINT(google-explicit-constructor): containers need it.
  bool operator==(const HeapAllocator&) const = default;

  // NOLINTBEGIN(bugprone-sizeof-expression): T may be a pointer.
  T* allocate(std::size_t count) { return static_cast<T*>(heap::allocate(count * sizeof(T))); }
  void deallocate(T* memory, std::size_t count) { heap::free(memory, count * sizeof(T)); }
  // NOLINTEND(bugprone-sizeof-expression)
};

using StoredText = std::basic_string<char, std::char_traits<char>, HeapAllocator<char>>;

template <class T>
using StoredVector = std::vector<T, HeapAllocator<T>>;

template <class T, class... Arguments>
std::shared_ptr<T> make_stored(Arguments&&... arguments) {
  return std::allocate_shared<T>(HeapAllocator<T>(), std::forward<Arguments>(arguments)...);
}

}  // namespace tidegate::cache
