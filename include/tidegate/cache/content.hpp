#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>

#include "tidegate/base/spin_lock.hpp"
#include "tidegate/cache/memory.hpp"
#include "tidegate/compression/encoding.hpp"

namespace tidegate::cache {

class Fill;
class Store;

/// A reply's body, whole or still arriving, and what has been compressed from it. For any thread.
class Content {
 public:
  /// Null if there is no room for a body of that length.
  static std::shared_ptr<Content> make(Store& store, std::optional<std::uint64_t> length,
                                       std::uint64_t max_size);

  /// Nothing until it is whole, unless it was known from the start.
  std::optional<std::uint64_t> length() const { return is_whole() ? whole().size() : announced_; }
  bool is_whole() const { return is_whole_.load(std::memory_order_acquire); }
  /// Null once it is whole, or cannot become so.
  std::shared_ptr<Fill> fill() const;
  /// For the fill's writer, at its end. Without a block, the body is not kept.
  void settle(std::optional<std::shared_ptr<Block>> block);

  // Once it is whole.
  std::string_view whole() const { return block_ ? block_->view() : std::string_view(); }
  bool is_worth_splicing() const { return block_ && block_->is_worth_splicing(); }

  /// Null unless that form is known to be whole. It takes no lock.
  std::shared_ptr<Content> whole_encoded(compression::Encoding encoding) const;
  /// The form that is whole or under way. Without one, the candidate becomes it, even if that is null.
  std::shared_ptr<Content> share_encoded(compression::Encoding encoding, std::shared_ptr<Content> candidate);

  /// The store's, once it has dropped a body that is still in use.
  Charge held;

 private:
  static constexpr std::size_t encodings = compression::encoding_names.size();

  std::shared_ptr<Block> block_;
  std::optional<std::uint64_t> announced_;
  std::shared_ptr<Fill> fill_;
  std::array<std::shared_ptr<Content>, encodings> encoded_;
  std::array<std::atomic<bool>, encodings> is_encoded_{};
  std::atomic<bool> is_whole_ = false;
  /// For `fill_`, and for each of `encoded_` until it is whole.
  mutable SpinLock lock_;
};

}  // namespace tidegate::cache
