#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

namespace tidegate {

/// A queue of bytes. It holds memory, from a per-thread pool, only while it holds bytes.
class Buffer {
 public:
  static constexpr std::size_t small_block = 4 * 1024;
  static constexpr std::size_t large_block = 64 * 1024;

  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    other.clear();
    return *this;
  }
  ~Buffer() { clear(); }

  std::string_view view() const { return {data_ + begin_, size()}; }
  std::size_t size() const { return end_ - begin_; }
  bool empty() const { return begin_ == end_; }
  std::size_t capacity() const { return capacity_; }

  /// Frees this thread's spare blocks.
  static void release_spare();

  /// Room for at least `count` more bytes. It may move those at hand.
  std::span<char> prepare(std::size_t count) {
    if (capacity_ - end_ < count) make_room(count);
    return {data_ + end_, capacity_ - end_};
  }

  void commit(std::size_t count) {
    end_ += static_cast<unsigned>(count);
    if (empty()) clear();
  }

  void append(std::string_view bytes) {
    if (bytes.empty()) return;
    std::memcpy(prepare(bytes.size()).data(), bytes.data(), bytes.size());
    end_ += static_cast<unsigned>(bytes.size());
  }

  void consume(std::size_t count) {
    begin_ += static_cast<unsigned>(count);
    if (empty()) clear();
  }

  void clear() {
    if (data_ != nullptr) release();
  }

  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(begin_, other.begin_);
    std::swap(end_, other.end_);
    std::swap(capacity_, other.capacity_);
  }

 private:
  void make_room(std::size_t count);
  void release();

  char* data_ = nullptr;
  unsigned begin_ = 0;
  unsigned end_ = 0;
  unsigned capacity_ = 0;
};

}  // namespace tidegate
