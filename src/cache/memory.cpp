#include "tidegate/cache/memory.hpp"

#include <cstdlib>
#include <new>

#include <sys/mman.h>
#include <unistd.h>

namespace tidegate::cache {

namespace {

const auto page_size = static_cast<std::size_t>(::getpagesize());

std::size_t in_whole_pages(std::size_t size) {
  return (size + page_size - 1) / page_size * page_size;
}

}  // namespace

Charge& Charge::operator=(Charge&& other) noexcept {
  std::swap(usage_, other.usage_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

Charge::~Charge() {
  if (!usage_) return;
  usage_->bytes -= bytes_;
  usage_->freed += bytes_;
}

std::uint64_t Block::cost_of(std::size_t size) {
  // The object, its count of owners, and the allocator's own headers.
  constexpr std::size_t overhead = sizeof(Block) + 56;
  return overhead + (size >= own_pages_from ? in_whole_pages(size) + page_size : size);
}

Block::Block(std::size_t size, Charge charge)
    : charge_(std::move(charge)),
      size_(size),
      data_(static_cast<char*>(has_own_pages() ? std::aligned_alloc(page_size, in_whole_pages(size))
                                               : std::malloc(size))) {
  if (data_ == nullptr) throw std::bad_alloc();
}

Block::~Block() {
  // If that fails, as for locked memory, a leak is better than another's bytes in a client's socket.
  if (!has_own_pages() || ::madvise(data_, in_whole_pages(size_), MADV_DONTNEED) == 0) std::free(data_);
}

}  // namespace tidegate::cache
