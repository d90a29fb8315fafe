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
  content->fill_ = std::make_shared<Fill>(max_size);
  return !length || content->fill_->reserve(*length, store) ? content : nullptr;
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

std::shared_ptr<Content> Content::whole_encoded(compression::Encoding encoding) const {
  const auto index = static_cast<std::size_t>(encoding);
  return is_encoded_[index].load(std::memory_order_acquire) ? encoded_[index] : nullptr;
}

std::shared_ptr<Content> Content::share_encoded(compression::Encoding encoding,
                                                std::shared_ptr<Content> candidate) {
  const auto index = static_cast<std::size_t>(encoding);
  std::shared_ptr<Content>& slot = encoded_[index];
  const std::lock_guard lock(lock_);
  if (!slot || (!slot->fill() && !slot->is_whole())) slot.swap(candidate);
  if (slot && slot->is_whole()) is_encoded_[index].store(true, std::memory_order_release);
  return slot;
}

}  // namespace tidegate::cache
