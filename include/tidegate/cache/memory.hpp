#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "tidegate/cache/heap.hpp"

namespace tidegate::cache {

/// The bytes that a store has charged.
using Usage = std::atomic<std::uint64_t>;

/// Bytes that count against `max_size` for as long as this lasts, whether or not the store still lists them.
class Charge {
 public:
  Charge() = default;
  /// The bytes have been added to the usage.
  Charge(std::shared_ptr<Usage> usage, std::uint64_t bytes) : usage_(std::move(usage)), bytes_(bytes) {}
  Charge(Charge&&) noexcept = default;
  Charge& operator=(Charge&& other) noexcept {
    std::swap(usage_, other.usage_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Charge() {
    if (usage_) *usage_ -= bytes_;
  }

 private:
  std::shared_ptr<Usage> usage_;
  std::uint64_t bytes_ = 0;
};

/// Memory for a body, or a part of one.
class Block {
 public:
  /// What one of this size is charged, with its count of owners.
  static std::uint64_t cost_of(std::size_t size) { return sizeof(Block) + 16 + heap::footprint(size); }

  Block(std::size_t size, Charge charge)
      : charge_(std::move(charge)), size_(size), data_(static_cast<char*>(heap::allocate(size))) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { heap::free(data_, size_); }

  char* data() const { return data_; }
  std::size_t size() const { return size_; }
  std::string_view view() const { return {data_, size_}; }
  /// Whether it is better spliced into a socket than copied. Below this size, the further system calls cost
  /// more.
  bool is_worth_splicing() const { return size_ >= std::max<std::size_t>(48 * 1024, heap::own_pages_from); }

 private:
  Charge charge_;
  std::size_t size_;
  char* data_;
};

}  // namespace tidegate::cache
