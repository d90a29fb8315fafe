#pragma once

#include <array>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <utility>

namespace tidegate::script {

/// Keeps small blocks that Lua has freed, for its next objects. The collector frees hundreds at a time, which
/// is more than malloc has a fast path for.
class BlockCache {
 public:
  BlockCache() = default;
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache();

  /// As realloc does, but it needs the block's size, which is 0 for none.
  void* resize(void* block, std::size_t old_size, std::size_t size) {
    if (old_size == 0) return take(size);
    if (size != 0) return std::realloc(block, rounded_up(size));
    give_back(block, old_size);
    return nullptr;
  }

 private:
  static constexpr std::size_t step = 8;
  static constexpr std::size_t max_block = 128;
#ifdef __SANITIZE_ADDRESS__
  // Reuse would hide a use after free.
  static constexpr std::size_t max_cached = 0;
#else
  static constexpr std::size_t max_cached = 128 * 1024;
#endif

  struct FreeBlock {
    FreeBlock* next;
  };

  static std::size_t rounded_up(std::size_t size) {
    return size <= max_block ? (size + step - 1) / step * step : size;
  }

  void* take(std::size_t size) {
    if (size == 0) return nullptr;
    size = rounded_up(size);
    if (size > max_block || lists_[size / step] == nullptr) return std::malloc(size);
    cached_ -= size;
    FreeBlock*& first = lists_[size / step];
    return std::exchange(first, first->next);
  }

  void give_back(void* block, std::size_t size) {
    size = rounded_up(size);
    if (size > max_block || cached_ + size > max_cached) return std::free(block);
    cached_ += size;
    FreeBlock*& first = lists_[size / step];
    first = new (block) FreeBlock{first};
  }

  std::array<FreeBlock*, max_block / step + 1> lists_{};
  std::size_t cached_ = 0;
};

inline BlockCache::~BlockCache() {
  for (FreeBlock* first : lists_) {
    while (first != nullptr) std::free(std::exchange(first, first->next));
  }
}

}  // namespace tidegate::script
