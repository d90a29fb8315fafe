#include "replay_buffer.hpp"

namespace tidegate::upstream {

using State = http::Piece::State;

ReplayBuffer::ReplayBuffer(http::Exchange& exchange, std::uint64_t max_copy)
    : exchange_(exchange),
      source_(std::move(exchange.request.body)),
      length_(exchange.request.length),
      max_copy_(max_copy) {
  in_request_.open(this);
  exchange.request.body.reset(&in_request_);
}

http::Piece ReplayBuffer::Reader::peek(net::Job& reader) {
  ReplayBuffer& buffer = *buffer_;
  if (began_ == never) began_ = last_moved_ = net::now();
  if (position_ < buffer.consumed_) {
    if (buffer.can_rewind())
      return {std::string_view(buffer.copy_).substr(position_),
              buffer.source_ended_ ? State::last : State::more};
    buffer.exchange_.stop(http::Reason::internal_error, body_is_gone);
    return {{}, State::failed};
  }
  if (buffer.source_ended_) return {{}, State::last};
  if (!buffer.source_) {
    buffer.exchange_.stop(http::Reason::internal_error, body_is_dropped);
    return {{}, State::failed};
  }
  buffer.last_peeked_ = buffer.source_->peek(reader);
  if (std::exchange(is_waiting_, buffer.last_peeked_.waiting())) last_moved_ = net::now();
  return buffer.last_peeked_;
}

void ReplayBuffer::Reader::consume(std::size_t count) {
  ReplayBuffer& buffer = *buffer_;
  last_moved_ = net::now();
  if (std::exchange(position_, position_ + count) < buffer.consumed_ || buffer.source_ended_ ||
      !buffer.source_)
    return;
  http::Piece& piece = buffer.last_peeked_;
  if (buffer.can_rewind() && position_ <= buffer.max_copy_) {
    buffer.copy_ += piece.bytes.substr(0, count);
  } else {
    std::string().swap(buffer.copy_);
  }
  buffer.consumed_ = position_;
  piece.bytes.remove_prefix(count);
  buffer.source_ended_ = piece.is_last() && piece.bytes.empty();
  buffer.source_->consume(count);
}

std::size_t ReplayBuffer::Reader::splice_into(net::Stream& sink) {
  ReplayBuffer& buffer = *buffer_;
  // The copy needs to see the bytes.
  if (buffer.can_rewind() || position_ < buffer.consumed_ || buffer.source_ended_ || !buffer.source_)
    return 0;
  const std::size_t count = buffer.source_->splice_into(sink);
  if (count == 0) return 0;
  buffer.consumed_ = position_ += count;
  last_moved_ = net::now();
  is_waiting_ = false;
  return count;
}

}  // namespace tidegate::upstream
