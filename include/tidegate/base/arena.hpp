#pragma once

#include <cstring>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

namespace tidegate {

/// Keeps text in place until it is cleared, so that views of it stay valid.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  char* allocate(std::size_t size) {
    if (size > left_) grow(size);
    left_ -= size;
    return std::exchange(next_, next_ + size);
  }

  std::string_view keep(std::string_view text) {
    if (text.empty()) return {};
    return {static_cast<char*>(std::memcpy(allocate(text.size()), text.data(), text.size())), text.size()};
  }

  std::string_view join(std::initializer_list<std::string_view> parts);

  std::size_t capacity() const { return (first_ ? block_size : 0) + (further_.empty() ? 0 : further_size_); }

  void swap(Arena& other) noexcept {
    std::swap(next_, other.next_);
    std::swap(left_, other.left_);
    std::swap(further_size_, other.further_size_);
    first_.swap(other.first_);
    further_.swap(other.further_);
  }

  /// Forgets the text, and keeps one block for the next use.
  void clear() {
    further_.clear();
#ifdef __SANITIZE_ADDRESS__
    // Reuse would hide a view that outlives its text.
    first_.reset();
#endif
    next_ = first_.get();
    left_ = first_ ? block_size : 0;
  }

 private:
  // Holds a browser's request head and what the gateway adds to it.
  static constexpr std::size_t block_size = 2048;

  void grow(std::size_t size);

  char* next_ = nullptr;
  std::size_t left_ = 0;
  std::unique_ptr<char[]> first_;
  std::vector<std::unique_ptr<char[]>> further_;
  /// Stale while there are no further blocks.
  std::size_t further_size_ = 0;
};

}  // namespace tidegate
