#include "memory.hpp"

#include <array>
#include <cstdlib>
#include <cstring>

#include <malloc.h>

#include "tidegate/http2/http2.hpp"

namespace tidegate::http2 {

namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t max_kept = 0;
#else
constexpr std::size_t max_kept = 256;
#endif
constexpr std::size_t step = 64;
constexpr std::size_t classes = 32;

/// Class N has blocks of at least N steps, from malloc.
struct FreeBlocks {
  struct List {
    void* first = nullptr;
    std::size_t count = 0;

    void* pop() {
      void* block = first;
      std::memcpy(&first, block, sizeof first);
      --count;
      return block;
    }
  };

  ~FreeBlocks() { clear(); }

  void clear() {
    for (List& list : lists) {
      while (list.count > 0) std::free(list.pop());
    }
  }

  std::array<List, classes> lists;
};
thread_local FreeBlocks free_blocks;

void* allocate(std::size_t size, void* /*user*/) {
  const std::size_t steps = size / step + 1;
  if (steps >= classes) return std::malloc(size);
  FreeBlocks::List& list = free_blocks.lists[steps];
  return list.count > 0 ? list.pop() : std::malloc(steps * step);
}

void release(void* block, void* /*user*/) {
  const std::size_t steps = ::malloc_usable_size(block) / step;
  if (steps == 0 || steps >= classes || free_blocks.lists[steps].count == max_kept) return std::free(block);
  FreeBlocks::List& list = free_blocks.lists[steps];
  std::memcpy(block, &list.first, sizeof list.first);
  list.first = block;
  ++list.count;
}

}  // namespace

void release_spare() {
  free_blocks.clear();
}

nghttp2_mem* recycling_memory() {
  static nghttp2_mem memory{
      nullptr, allocate, release,
      [](std::size_t count, std::size_t size, void*) { return std::calloc(count, size); },
      [](void* block, std::size_t size, void*) { return std::realloc(block, size); }};
  return &memory;
}

}  // namespace tidegate::http2
