#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

namespace tidegate::cache {

struct Usage {
  std::atomic<std::uint64_t> bytes = 0;
  /// Since the allocator last gave memory back to the system.
  std::atomic<std::uint64_t> freed = 0;
};

/// Bytes that count against `max_size` for as long as this lasts, whether or not the store still lists them.
class Charge {
 public:
  Charge() = default;
  /// The bytes have been added to the usage.
  Charge(std::shared_ptr<Usage> usage, std::uint64_t bytes) : usage_(std::move(usage)), bytes_(bytes) {}
  Charge(Charge&&) noexcept = default;
  Charge& operator=(Charge&& other) noexcept;
  ~Charge();

 private:
  std::shared_ptr<Usage> usage_;
  std::uint64_t bytes_ = 0;
};

/// Memory for a body, or a part of one.
class Block {
 public:
  /// What one of this size is charged.
  static std::uint64_t cost_of(std::size_t size);

  Block(std::size_t size, Charge charge);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  char* data() const { return data_; }
  std::size_t size() const { return size_; }
  std::string_view view() const { return {data_, size_}; }
  /// Whether sockets may refer to its pages, which are then dropped and never used again.
  bool has_own_pages() const { return size_ >= own_pages_from; }

 private:
  // Below this, a copy into the socket costs less than the further system calls.
  static constexpr std::size_t own_pages_from = 48 * 1024;

  Charge charge_;
  std::size_t size_;
  char* data_;
};

}  // namespace tidegate::cache
