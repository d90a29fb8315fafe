#include "tidegate/base/buffer.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace tidegate {

namespace {

#ifdef __SANITIZE_ADDRESS__
// Reuse would hide a view that outlives its bytes.
constexpr std::size_t max_spare_blocks = 0;
#else
constexpr std::size_t max_spare_blocks = 128;
#endif

/// Spare blocks of one size, newest first, as those are warm in the cache.
class BlockPool {
 public:
  ~BlockPool() { clear(); }

  void clear() {
    while (count_ > 0) delete[] blocks_[--count_];
  }

  char* take(std::size_t size) { return count_ > 0 ? blocks_[--count_] : new char[size]; }

  void give(char* block) {
    if (count_ < blocks_.size()) {
      blocks_[count_++] = block;
    } else {
      delete[] block;
    }
  }

 private:
  std::array<char*, max_spare_blocks> blocks_{};
  std::size_t count_ = 0;
};

BlockPool& pool_for(std::size_t size) {
  thread_local std::array<BlockPool, 2> pools;
  return pools[size == Buffer::small_block ? 0 : 1];
}

}  // namespace

void Buffer::release_spare() {
  for (const std::size_t size : {small_block, large_block}) pool_for(size).clear();
}

void Buffer::make_room(std::size_t count) {
  const std::size_t held = size();
  const std::size_t needed = held + count;
  if (needed <= capacity_) {
    std::memmove(data_, data_ + begin_, held);
  } else {
    const std::size_t capacity =
        needed <= small_block ? small_block : std::max(large_block, std::bit_ceil(needed));
    char* block = capacity <= large_block ? pool_for(capacity).take(capacity) : new char[capacity];
    if (held > 0) std::memcpy(block, data_ + begin_, held);
    clear();
    data_ = block;
    capacity_ = static_cast<unsigned>(capacity);
  }
  begin_ = 0;
  end_ = static_cast<unsigned>(held);
}

void Buffer::release() {
  if (capacity_ <= large_block) {
    pool_for(capacity_).give(data_);
  } else {
    delete[] data_;
  }
  data_ = nullptr;
  begin_ = end_ = capacity_ = 0;
}

}  // namespace tidegate
