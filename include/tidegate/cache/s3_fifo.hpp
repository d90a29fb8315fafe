#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

#include <boost/intrusive/list.hpp>

namespace tidegate::cache {

/// The order of eviction, by S3-FIFO (Yang et al., SOSP 2023). What is new must be used again while it is in
/// a small queue, so a scan leaves the main queue alone. A hit moves nothing, and so needs no lock.
class S3Fifo {
 public:
  class Node : public boost::intrusive::list_base_hook<> {
   public:
    /// For any thread.
    void note_hit() const {
      const std::uint8_t hits = hits_.load(std::memory_order_relaxed);
      if (hits < 3) hits_.store(hits + 1, std::memory_order_relaxed);
    }

   private:
    friend S3Fifo;

    std::uint32_t fingerprint_ = 0;
    mutable std::atomic<std::uint8_t> hits_ = 0;
    bool is_in_main_ = false;
  };

  void insert(Node& node, std::uint64_t hash);
  /// The new node takes the old one's place.
  void replace(Node& old, Node& node);
  void erase(Node& node) { queue_of(node).erase(Queue::s_iterator_to(node)); }
  /// The next to go, which the caller erases. Null if there is none, or too many are pinned.
  Node* choose_victim(const std::function<bool(const Node&)>& is_pinned);

 private:
  using Queue = boost::intrusive::list<Node>;

  /// What has left the small queue unused.
  struct Ghost {
    std::uint32_t fingerprint = 0;
    std::uint32_t sequence = 0;
  };

  std::size_t size() const { return small_.size() + main_.size(); }
  Queue& queue_of(const Node& node) { return node.is_in_main_ ? main_ : small_; }
  void remember(const Node& node);
  bool remembers(const Node& node) const;

  Queue small_;
  Queue main_;
  std::vector<Ghost> ghosts_;
  std::uint32_t ghost_sequence_ = 0;
};

}  // namespace tidegate::cache
