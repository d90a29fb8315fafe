#include "channel.hpp"

namespace tidegate::http2 {

using http::Piece;

std::optional<std::uint64_t> take_length(http::Headers& headers, bool has_body) {
  if (has_body && headers.has(http::Field::trailer))
    headers.remove_any(http::set_of(http::Field::content_length));
  return parse_number<std::uint64_t>(headers.get(http::Field::content_length));
}

bool Channel::add_header(std::string_view name, std::string_view value) {
  constexpr std::size_t overhead = 32;  // As RFC 9113 counts a header list.
  block_size_ += name.size() + value.size() + overhead;
  oversized_ |= block_size_ > session_->max_header_size();
  if (oversized_ && name == ":path") path_size_ = static_cast<std::uint32_t>(value.size());
  if (oversized_) return block_size_ < 4 * session_->max_header_size() + 64 * 1024;
  if (name.starts_with(':')) {
    pseudo_header(name, value);
  } else {
    if (head_done_ && !trailers_) trailers_ = std::make_unique<http::Headers>();
    http::Headers& headers = head_done_ ? *trailers_ : head();
    // nghttp2 has checked the text, and nothing may throw through its callback.
    headers.add_borrowed(headers.text.keep(name), headers.text.keep(trim(value)));
  }
  return true;
}

void Channel::end_headers(bool ends_stream) {
  block_size_ = 0;
  if (!head_done_) {
    ended_ = ends_stream;
    head_done_ = head_arrived();
  } else if (oversized_) {
    trailers_too_large();
  } else if (trailers_) {
    http::tidy_trailers(*trailers_);
  }
}

void Channel::add_data(std::string_view bytes) {
  incoming_.append(bytes);
  reader_.wake();
}

void Channel::end_data() {
  ended_ = true;
  reader_.wake();
}

Piece Channel::peek_incoming(net::Job& reader) {
  if (incoming_.empty() && !ended_) reader_.set(reader);
  const std::string_view bytes = incoming_.view().substr(0, Buffer::large_block);
  return {bytes, ended_ && bytes.size() == incoming_.size() ? Piece::State::last : Piece::State::more};
}

void Channel::consume_incoming(std::size_t count) {
  incoming_.consume(count);
  if (session_ == nullptr || ended_) return;
  nghttp2_session_consume_stream(session_->get(), id_, count);
  if (nghttp2_session_want_write(session_->get()) != 0) session_->schedule_send();
}

bool Channel::discard_incoming() {
  const std::size_t count = incoming_.size();
  if (count > 0) consume_incoming(count);
  return count > 0;
}

void Channel::detach() {
  if (session_ == nullptr) return;
  nghttp2_session_set_stream_user_data(session_->get(), id_, nullptr);
  unlink();
  if (session_->channels.empty()) session_->schedule_send();
  session_ = nullptr;
}

void Channel::reset(std::uint32_t error_code) {
  if (session_ == nullptr) return;
  nghttp2_submit_rst_stream(session_->get(), NGHTTP2_FLAG_NONE, id_, error_code);
  session_->schedule_send();
}

const nghttp2_data_provider* Channel::provide(http::Body* body) {
  static constexpr nghttp2_data_provider provider{
      {},
      [](nghttp2_session* session, std::int32_t id, std::uint8_t* room, std::size_t size,
         std::uint32_t* flags, nghttp2_data_source*, void*) -> ssize_t {
        auto* channel = static_cast<Channel*>(nghttp2_session_get_stream_user_data(session, id));
        return channel != nullptr ? channel->fill({reinterpret_cast<char*>(room), size}, *flags)
                                  : ssize_t{NGHTTP2_ERR_DEFERRED};
      }};
  outgoing_ = body;
  return body != nullptr ? &provider : nullptr;
}

void Channel::resume_outgoing() {
  if (session_ == nullptr || !std::exchange(deferred_, false)) return;
  nghttp2_session_resume_data(session_->get(), id_);
  session_->schedule_send();
}

ssize_t Channel::fill(std::span<char> room, std::uint32_t& flags) {
  const Piece piece = outgoing_->peek(job());
  if (piece.failed()) {
    outgoing_failed();
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  }
  deferred_ = piece.waiting();
  if (deferred_) return NGHTTP2_ERR_DEFERRED;
  const std::size_t count = piece.bytes.copy(room.data(), room.size());
  outgoing_->consume(count);
  outgoing_moved(count);
  if (piece.is_last() && count == piece.bytes.size()) {
    flags |= NGHTTP2_DATA_FLAG_EOF;
    if (const http::Headers* trailers = outgoing_->trailers(); trailers != nullptr && !trailers->empty()) {
      flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      HeaderList list;
      list.add(*trailers);
      nghttp2_submit_trailer(session_->get(), id_, list.data(), list.size());
    }
  }
  return static_cast<ssize_t>(count);
}

}  // namespace tidegate::http2
