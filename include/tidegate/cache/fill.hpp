#pragma once

#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "tidegate/cache/memory.hpp"
#include "tidegate/http/body.hpp"
#include "tidegate/net/event.hpp"

namespace tidegate::cache {

class Store;

/// A body that is arriving, for readers on any worker. Its one writer is never held up by them, until the
/// body outgrows its room: from then on it is not to be stored, and keeps only what a reader still needs.
class Fill {
 public:
  /// One reader's place.
  struct Cursor {
    std::uint64_t offset = 0;
    /// Whether it can get the rest elsewhere, and whether it now must.
    bool can_be_left = false;
    bool is_left_behind = false;
    /// Keeps the last piece that it was given.
    std::shared_ptr<Block> block = nullptr;
  };
  using CursorRef = std::list<Cursor>::iterator;

  explicit Fill(std::uint64_t max_size) : max_size_(max_size) {}

  // For readers.
  /// Nothing if the start has been dropped, or the body has failed.
  std::optional<CursorRef> open(Cursor cursor);
  http::Piece peek(CursorRef cursor);
  void advance(CursorRef cursor, std::size_t count);
  void close(CursorRef cursor);
  http::Failure failure(CursorRef cursor) const;
  /// After the last piece.
  const http::Headers* trailers() const { return trailers_.empty() ? nullptr : &trailers_; }
  net::Event grown;

  // For the writer.
  /// Adds room, as for a whole body of known length. Returns false if the store has none.
  bool reserve(std::size_t size, Store& store);
  /// Returns how many it took. That is none only while it is overflowing.
  std::size_t append(std::string_view bytes, Store& store);
  void finish(const http::Headers* trailers);
  void fail(http::Failure cause);
  /// Once it has finished without overflowing: the body in one block, which is null for an empty one.
  /// Nothing if there is no room.
  std::optional<std::shared_ptr<Block>> join(Store& store) const;
  bool is_overflowing() const { return is_overflowing_; }
  /// Whether it is its own bound that it has reached, and not the store's.
  bool is_at_max_size() const { return size_ >= max_size_; }
  bool has_readers() const;
  /// Whether a reader has had all that there is.
  bool has_starved_reader() const;
  /// Drops those that keep it from taking more, if they can be dropped.
  void leave_slow_readers();
  /// Fires while it is overflowing, when a reader moves on.
  net::Event drained;

 private:
  struct Segment {
    std::uint64_t end() const { return offset + size; }

    std::shared_ptr<Block> block;
    std::uint64_t offset;
    Charge held = {};
    std::size_t size = 0;
  };

  /// Returns false while the slowest reader is too far behind.
  bool add_segment(Store& store);

  const std::uint64_t max_size_;
  mutable std::mutex mutex_;
  std::deque<Segment> segments_;
  std::list<Cursor> cursors_;
  std::uint64_t size_ = 0;
  http::Piece::State state_ = http::Piece::State::more;
  std::atomic<bool> is_overflowing_ = false;
  http::Failure failure_;
  http::Headers trailers_;
};

}  // namespace tidegate::cache
