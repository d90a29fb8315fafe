#pragma once

#include <memory>
#include <span>
#include <string>

#include "tidegate/cache/freshness.hpp"
#include "tidegate/cache/key.hpp"
#include "tidegate/cache/memory.hpp"
#include "tidegate/cache/s3_fifo.hpp"
#include "tidegate/cache/selector.hpp"
#include "tidegate/cache/storability.hpp"
#include "tidegate/http/message.hpp"

namespace tidegate::cache {

class Content;

/// A response's head, packed.
class StoredHead {
 public:
  StoredHead() = default;
  /// Leaves out what is about one request, and the headers that are named.
  StoredHead(const http::Response& response, std::span<const std::string> left_out);

  /// Replaces the response.
  void copy_to(http::Response& response) const;
  int status() const { return status_; }
  std::size_t memory() const { return heap::footprint(text_.capacity()) + lines_.capacity() * sizeof(Line); }

 private:
  struct Line {
    http::Field field;
    std::uint32_t name_size;
    std::uint32_t value_size;
  };

  /// The phrase, and then the headers as HTTP/1.1 writes them.
  StoredText text_;
  StoredVector<Line> lines_;
  std::uint32_t phrase_size_ = 0;
  int status_ = 0;
};

/// A stored reply, or a marker which says that the last reply in its partition could not be stored. It does
/// not change once others can see it.
struct Entry : S3Fifo::Node {
  bool is_marker() const { return obstacle != Obstacle::none; }
  /// Whether it is a reply to that request, fresh or not.
  bool matches(const Key& wanted, const http::Headers& request) const;
  /// Reads Cache-Tag and Surrogate-Key.
  void set_tags(const http::Headers& response);
  bool has_tag(std::string_view tag) const;
  /// What it takes in the store, but for its body.
  std::uint64_t cost() const;

  StoredText url;
  /// The partition, and for a reply then its variant.
  StoredText key;
  StoredText route;
  Obstacle obstacle = Obstacle::none;
  Time made = net::now();
  Selector selector;
  StoredHead head;
  Freshness freshness;
  std::shared_ptr<Content> content;
  /// Each has a line feed after it.
  StoredText tags;
  Charge charge;
  /// Whether a call in the background is refreshing it.
  mutable std::atomic<bool> is_revalidating = false;
};

using EntryPtr = std::shared_ptr<const Entry>;

}  // namespace tidegate::cache
