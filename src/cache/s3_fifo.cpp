#include "tidegate/cache/s3_fifo.hpp"

namespace tidegate::cache {

void S3Fifo::insert(Node& node, std::uint64_t hash) {
  node.fingerprint_ = static_cast<std::uint32_t>(hash);
  node.is_in_main_ = remembers(node);
  queue_of(node).push_back(node);
}

void S3Fifo::replace(Node& old, Node& node) {
  node.fingerprint_ = old.fingerprint_;
  node.is_in_main_ = old.is_in_main_;
  node.hits_ = old.hits_.load();
  node.note_hit();
  queue_of(old).insert(Queue::s_iterator_to(old), node);
  erase(old);
}

S3Fifo::Node* S3Fifo::choose_victim(const std::function<bool(const Node&)>& is_pinned) {
  constexpr int max_pinned = 128;
  // After that many it takes one that has had hits, since its caller holds up others meanwhile.
  constexpr int max_spared = 4096;
  for (int pinned = 0, spared = 0; size() > 0 && pinned < max_pinned; ++spared) {
    Node& node = (small_.size() * 10 >= size() ? small_ : main_).front();
    const std::uint8_t hits = node.hits_.load(std::memory_order_relaxed);
    if (is_pinned(node)) {
      ++pinned;
    } else if (hits == 0 || spared >= max_spared) {
      if (!node.is_in_main_) remember(node);
      return &node;
    }
    erase(node);
    node.hits_.store(node.is_in_main_ && hits > 0 ? hits - 1 : 0, std::memory_order_relaxed);
    node.is_in_main_ = true;
    main_.push_back(node);
  }
  return nullptr;
}

void S3Fifo::remember(const Node& node) {
  if (ghosts_.size() < size() || ghosts_.size() > 4 * size()) ghosts_ = std::vector<Ghost>(2 * size());
  ghosts_[node.fingerprint_ % ghosts_.size()] = {node.fingerprint_, ++ghost_sequence_};
}

bool S3Fifo::remembers(const Node& node) const {
  if (ghosts_.empty()) return false;
  const Ghost& ghost = ghosts_[node.fingerprint_ % ghosts_.size()];
  return ghost.fingerprint == node.fingerprint_ && ghost_sequence_ - ghost.sequence <= size();
}

}  // namespace tidegate::cache
