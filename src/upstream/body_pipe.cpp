#include "body_pipe.hpp"

namespace tidegate::upstream {

bool BodyPipe::fill(http::Body& source, net::Job& writer) {
  bool moved = false;
  std::unique_lock lock(mutex_);
  while (wanted_ && state_ == State::more) {
    lock.unlock();
    const http::Piece piece = source.peek(writer);
    lock.lock();
    if (piece.waiting()) break;
    moved = true;
    state_ = piece.state;
    if (piece.failed()) {
      failure_ = source.failure();
      break;
    }
    queued_ += piece.bytes;
    wanted_ = queued_.size() < capacity;
    source.consume(piece.bytes.size());
    if (piece.is_last() && source.trailers() != nullptr) trailers_ = *source.trailers();
  }
  const bool ended = state_ != State::more;
  lock.unlock();
  if (moved) notify_reader_();
  return ended;
}

http::Piece BodyPipe::peek(net::Job& reader) {
  if (rest_.empty() && state_after_taken_ == State::more) {
    taken_.clear();
    std::unique_lock lock(mutex_);
    taken_.swap(queued_);
    state_after_taken_ = state_;
    const bool was_wanted = std::exchange(wanted_, true);
    lock.unlock();
    rest_ = taken_;
    if (!was_wanted) notify_writer_();
  }
  // Bytes that came before a failure are still delivered.
  const http::Piece piece{
      rest_, state_after_taken_ == State::failed && !rest_.empty() ? State::more : state_after_taken_};
  if (piece.waiting()) reader_.set(reader);
  return piece;
}

}  // namespace tidegate::upstream
