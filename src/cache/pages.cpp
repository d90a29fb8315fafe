#include "pages.hpp"

#include <array>
#include <bit>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

namespace tidegate::cache {

namespace {

const auto page_size = static_cast<std::size_t>(::getpagesize());

/// Addresses cost nothing until they are written, so slots come in powers of two and are never unmapped. A
/// mapping for each body would run into the kernel's bound on those.
struct SizeClass {
  static SizeClass& of(std::size_t size) {
    static auto& classes = *new std::array<SizeClass, 64>;
    return classes[std::bit_width(size - 1)];
  }

  std::mutex mutex;
  std::vector<char*> free_slots;
};

void add_slots(std::vector<char*>& slots, std::size_t slot_size) {
  const std::size_t size = std::max<std::size_t>(slot_size, 4 * 1024 * 1024);
  constexpr std::size_t alignment = 64 * 1024;
  std::size_t room = size + alignment;
  void* region =
      ::mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (region == MAP_FAILED) throw std::bad_alloc();
  // A huge page would make the unused parts resident.
  ::madvise(region, room, MADV_NOHUGEPAGE);
  std::align(alignment, size, region, room);
  for (std::size_t offset = 0; offset < size; offset += slot_size)
    slots.push_back(static_cast<char*>(region) + offset);
}

}  // namespace

std::size_t in_whole_pages(std::size_t size) {
  return (size + page_size - 1) / page_size * page_size;
}

char* allocate_pages(std::size_t size) {
  const std::size_t slot_size = std::bit_ceil(in_whole_pages(size));
  SizeClass& size_class = SizeClass::of(slot_size);
  const std::lock_guard lock(size_class.mutex);
  if (size_class.free_slots.empty()) add_slots(size_class.free_slots, slot_size);
  char* pages = size_class.free_slots.back();
  size_class.free_slots.pop_back();
  return pages;
}

void free_pages(char* pages, std::size_t size) {
  // If that fails, as for locked memory, a lost slot is better than another's bytes in a client's socket.
  if (::madvise(pages, in_whole_pages(size), MADV_DONTNEED) != 0) return;
  SizeClass& size_class = SizeClass::of(in_whole_pages(size));
  const std::lock_guard lock(size_class.mutex);
  size_class.free_slots.push_back(pages);
}

}  // namespace tidegate::cache
