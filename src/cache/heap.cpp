#include "tidegate/cache/heap.hpp"

#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <utility>

#include <boost/intrusive/list.hpp>

#include "pages.hpp"

namespace tidegate::cache::heap {

namespace {

#ifdef __SANITIZE_ADDRESS__
// Reuse would hide a use after free.
constexpr bool has_slabs = false;
#else
constexpr bool has_slabs = true;
#endif

constexpr std::size_t slab_size = 64 * 1024;
constexpr std::size_t alignment = 16;

std::atomic<std::int64_t> slack_bytes = 0;

/// Eight sizes for each doubling.
std::size_t slot_size_for(std::size_t size) {
  const std::size_t step = std::max(alignment, std::bit_floor(size) / 8);
  return std::max(alignment, (size + step - 1) / step * step);
}

/// The start of a slab. Its slots follow.
struct alignas(alignment) Slab : boost::intrusive::list_base_hook<> {
  static Slab& of(void* slot) {
    return *reinterpret_cast<Slab*>(static_cast<char*>(slot) -
                                    reinterpret_cast<std::uintptr_t>(slot) % slab_size);
  }

  bool is_full(std::size_t slot_size) const {
    return free_slot == nullptr && touched + slot_size > slab_size;
  }

  /// Each holds the next.
  void* free_slot = nullptr;
  std::size_t touched = sizeof(Slab);
  std::size_t used = 0;
};

class SizeClass {
 public:
  static SizeClass& of(std::size_t slot_size) {
    // It is never destroyed, since it has no owner that outlasts every reply.
    static auto& classes = *new std::array<SizeClass, own_pages_from / alignment + 1>;
    return classes[slot_size / alignment];
  }

  void* take(std::size_t slot_size) {
    const std::lock_guard lock(mutex_);
    if (with_room_.empty()) with_room_.push_back(*new (allocate_pages(slab_size)) Slab);
    Slab& slab = with_room_.front();
    void* slot = slab.free_slot;
    if (slot != nullptr) {
      slab.free_slot = *static_cast<void**>(slot);
    } else {
      slot = reinterpret_cast<char*>(&slab) + std::exchange(slab.touched, slab.touched + slot_size);
      slack_bytes += static_cast<std::int64_t>(slot_size);
    }
    ++slab.used;
    if (slab.is_full(slot_size)) with_room_.pop_front();
    return slot;
  }

  void give_back(void* slot, std::size_t slot_size) {
    Slab& slab = Slab::of(slot);
    std::unique_lock lock(mutex_);
    if (slab.is_full(slot_size)) with_room_.push_back(slab);
    *static_cast<void**>(slot) = std::exchange(slab.free_slot, slot);
    // The one that is being filled stays, or a lone object would cost a system call each time.
    if (--slab.used > 0 || &slab == &with_room_.front()) return;
    with_room_.erase(with_room_.iterator_to(slab));
    lock.unlock();
    slack_bytes -= static_cast<std::int64_t>(slab.touched - sizeof(Slab));
    free_pages(reinterpret_cast<char*>(&slab), slab_size);
  }

 private:
  std::mutex mutex_;
  boost::intrusive::list<Slab> with_room_;
};

}  // namespace

void* allocate(std::size_t size) {
  if (size >= own_pages_from) return allocate_pages(size);
  if (!has_slabs) return ::operator new(size);
  const std::size_t slot_size = slot_size_for(size);
  void* slot = SizeClass::of(slot_size).take(slot_size);
  slack_bytes -= static_cast<std::int64_t>(size);
  return slot;
}

void free(void* memory, std::size_t size) {
  if (size >= own_pages_from) return free_pages(static_cast<char*>(memory), size);
  if (!has_slabs) return ::operator delete(memory);
  const std::size_t slot_size = slot_size_for(size);
  slack_bytes += static_cast<std::int64_t>(size);
  SizeClass::of(slot_size).give_back(memory, slot_size);
}

std::size_t footprint(std::size_t size) {
  return size >= own_pages_from ? in_whole_pages(size) : size;
}

std::uint64_t slack() {
  return static_cast<std::uint64_t>(slack_bytes.load());
}

}  // namespace tidegate::cache::heap
