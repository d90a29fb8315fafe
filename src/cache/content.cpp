#include "tidegate/cache/content.hpp"

#include <mutex>

#include "tidegate/cache/fill.hpp"
#include "tidegate/cache/store.hpp"

namespace tidegate::cache {

std::shared_ptr<Content> Content::make(Store& store, std::optional<std::uint64_t> length,
                                       std::uint64_t max_size) {
  auto content = make_stored<Content>();
  content->announced_ = length;
  if (length == 0) {
    content->is_whole_ = true;
    return content;
  }
  std::shared_ptr<Block> whole = length ? store.allocate(*length) : nullptr;
  if (length && !whole) return nullptr;
  content->fill_ = std::make_shared<Fill>(std::move(whole), max_size);
  return content;
}

std::shared_ptr<Fill> Content::fill() const {
  const std::lock_guard lock(lock_);
  return fill_;
}

void Content::settle(std::optional<std::shared_ptr<Block>> block) {
  if (block) {
    block_ = std::move(*block);
    is_whole_.store(true, std::memory_order_release);
  }
  std::shared_ptr<Fill> ended;
  const std::lock_guard lock(lock_);
  fill_.swap(ended);
}

std::shared_ptr<Content> Content::encoded(compression::Encoding encoding) const {
  const auto index = static_cast<std::size_t>(encoding);
  return has_encoded_[index].load(std::memory_order_acquire) ? encoded_[index] : nullptr;
}

bool Content::set_encoded(compression::Encoding encoding, std::shared_ptr<Content> content) {
  const auto index = static_cast<std::size_t>(encoding);
  const std::lock_guard lock(lock_);
  if (encoded_[index]) return false;
  encoded_[index] = std::move(content);
  has_encoded_[index].store(true, std::memory_order_release);
  return true;
}

}  // namespace tidegate::cache
