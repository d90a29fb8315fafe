#include "closed_streams.hpp"

namespace tidegate::http2 {

void ClosedStreams::scan(std::string_view bytes, nghttp2_session* session) {
  while (bytes.size() > bytes_to_skip_) {
    bytes.remove_prefix(std::exchange(bytes_to_skip_, 0));
    const std::size_t count = bytes.copy(head_.data() + head_filled_, head_size - head_filled_);
    bytes.remove_prefix(count);
    head_filled_ = (head_filled_ + count) % head_size;
    if (head_filled_ != 0) return;

    const auto byte = [&](std::size_t at) { return static_cast<std::uint8_t>(head_[at]); };
    bytes_to_skip_ = byte(0) << 16 | byte(1) << 8 | byte(2);
    check({bytes_to_skip_, (byte(5) & 0x7f) << 24 | byte(6) << 16 | byte(7) << 8 | byte(8), byte(3), byte(4)},
          session);
  }
  bytes_to_skip_ -= bytes.size();
}

void ClosedStreams::check(const nghttp2_frame_hd& frame, nghttp2_session* session) {
  const std::int32_t id = frame.stream_id;
  if (id % 2 == 0) return;
  Ended& ended = ended_[static_cast<std::size_t>(id / 2) % ended_.size()];
  if (frame.type == NGHTTP2_RST_STREAM) ended = {id, true};
  if (frame.type != NGHTTP2_HEADERS && frame.type != NGHTTP2_DATA) return;

  if (id > highest_) {
    if (id - 2 > highest_) skipped_ = {highest_, id};
    highest_ = id;
  } else if (id > skipped_.first && id < skipped_.second) {
    nghttp2_session_terminate_session(session, NGHTTP2_PROTOCOL_ERROR);
  } else if (ended.id == id) {
    // Real clients let a write race with their own reset, which must not cost them their other streams.
    if (std::exchange(ended, {}).by_reset) {
      nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, id, NGHTTP2_STREAM_CLOSED);
    } else {
      nghttp2_session_terminate_session(session, NGHTTP2_STREAM_CLOSED);
    }
    return;
  }
  if ((frame.flags & NGHTTP2_FLAG_END_STREAM) != 0) ended = {id, false};
}

}  // namespace tidegate::http2
