#include "tidegate/cache/fill.hpp"

#include <algorithm>
#include <cstring>

#include "tidegate/cache/store.hpp"

namespace tidegate::cache {

using State = http::Piece::State;

namespace {

constexpr std::size_t least_segment = 4 * 1024;

constexpr std::size_t largest_segment = 32 * 1024;
/// How far an overflowing body is read ahead of its slowest reader.
constexpr std::uint64_t window = 256 * 1024;

}  // namespace

std::optional<Fill::CursorRef> Fill::open(Cursor cursor) {
  const std::lock_guard lock(mutex_);
  if (is_overflowing_ || state_ == State::failed) return std::nullopt;
  return cursors_.insert(cursors_.end(), std::move(cursor));
}

http::Piece Fill::peek(CursorRef cursor) {
  constexpr std::size_t max_piece = 128 * 1024;
  const std::lock_guard lock(mutex_);
  if (cursor->is_left_behind) return {{}, State::failed};
  if (cursor->offset >= size_) return {{}, state_};
  const Segment& segment = *std::ranges::upper_bound(segments_, cursor->offset, {}, &Segment::end);
  cursor->block = segment.block;
  const std::string_view bytes =
      segment.block->view().substr(0, segment.size).substr(cursor->offset - segment.offset, max_piece);
  return {bytes, state_ == State::last && cursor->offset + bytes.size() == size_ ? State::last : State::more};
}

void Fill::advance(CursorRef cursor, std::size_t count) {
  const std::lock_guard lock(mutex_);
  cursor->offset += count;
  if (is_overflowing_) drained.notify();
}

void Fill::close(CursorRef cursor) {
  const std::lock_guard lock(mutex_);
  cursors_.erase(cursor);
  if (is_overflowing_) drained.notify();
}

http::Failure Fill::failure(CursorRef cursor) const {
  const std::lock_guard lock(mutex_);
  return cursor->is_left_behind ? http::Failure{http::Reason::client_timeout} : failure_;
}

bool Fill::reserve(std::size_t size, Store& store) {
  std::optional<Charge> held = store.hold(size);
  std::shared_ptr<Block> block = held ? store.allocate(size) : nullptr;
  if (!block) return false;
  const std::lock_guard lock(mutex_);
  segments_.push_back({std::move(block), size_, std::move(held).value()});
  return true;
}

bool Fill::add_segment(Store& store) {
  if (!is_overflowing_ && size_ < max_size_ &&
      reserve(std::min(std::clamp<std::uint64_t>(size_, least_segment, largest_segment), max_size_ - size_),
              store))
    return true;
  const std::lock_guard lock(mutex_);
  is_overflowing_ = true;
  std::uint64_t slowest = size_;
  for (const Cursor& cursor : cursors_)
    slowest = cursor.is_left_behind ? slowest : std::min(slowest, cursor.offset);
  while (!segments_.empty() && segments_.front().end() <= slowest) segments_.pop_front();
  if (size_ - slowest >= window) return false;
  // These are a connection's buffers more than the cache's, and are not charged.
  segments_.push_back({make_stored<Block>(largest_segment, Charge()), size_});
  return true;
}

std::size_t Fill::append(std::string_view bytes, Store& store) {
  // Only this thread changes the segments, so it reads them without the lock.
  const bool is_full = segments_.empty() || segments_.back().size == segments_.back().block->size();
  if (is_full && !add_segment(store)) return 0;
  Segment& last = segments_.back();
  const std::size_t count = bytes.copy(last.block->data() + last.size, last.block->size() - last.size);
  const std::lock_guard lock(mutex_);
  last.size += count;
  size_ += count;
  return count;
}

void Fill::finish(const http::Headers* trailers) {
  if (trailers != nullptr) trailers_ = *trailers;
  const std::lock_guard lock(mutex_);
  state_ = State::last;
  grown.notify();
}

void Fill::fail(http::Failure cause) {
  const std::lock_guard lock(mutex_);
  if (state_ != State::more) return;
  state_ = State::failed;
  failure_ = std::move(cause);
  grown.notify();
}

std::optional<std::shared_ptr<Block>> Fill::join(Store& store) const {
  if (size_ == 0) return nullptr;
  if (segments_.front().block->size() == size_) return segments_.front().block;
  std::shared_ptr<Block> whole = store.allocate(size_);
  if (!whole) return std::nullopt;
  for (const Segment& segment : segments_)
    std::memcpy(whole->data() + segment.offset, segment.block->data(), segment.size);
  return whole;
}

bool Fill::has_readers() const {
  const std::lock_guard lock(mutex_);
  return !std::ranges::all_of(cursors_, &Cursor::is_left_behind);
}

bool Fill::has_starved_reader() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::count(cursors_, size_, &Cursor::offset) > 0;
}

void Fill::leave_slow_readers() {
  const std::lock_guard lock(mutex_);
  for (Cursor& cursor : cursors_)
    cursor.is_left_behind |= cursor.can_be_left && size_ - cursor.offset >= window;
  grown.notify();
}

}  // namespace tidegate::cache
