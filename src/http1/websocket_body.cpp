#include "tidegate/http1/websocket_body.hpp"

#include <algorithm>

namespace tidegate::http1 {

using http::Piece;

void WebSocketBody::Position::take_header_byte(unsigned char byte) {
  constexpr unsigned close_opcode = 8;
  constexpr unsigned two_more_bytes = 126;
  constexpr unsigned eight_more_bytes = 127;
  ++header_seen;
  if (header_seen == 1) {
    has_seen_close |= (byte & 0x0fU) == close_opcode;
    return;
  }
  if (header_seen == 2) {
    const unsigned length = byte & 0x7fU;
    const bool is_masked = (byte & 0x80U) != 0;
    length_end = length == two_more_bytes ? 4 : length == eight_more_bytes ? 10 : 2;
    header_end = length_end + (is_masked ? 4 : 0);
    payload_left = length < two_more_bytes ? length : 0;
  } else if (header_seen <= length_end) {
    payload_left = payload_left << 8 | byte;
  }
  if (header_seen == header_end) header_seen = 0;
}

std::size_t WebSocketBody::Position::advance(std::string_view bytes) {
  std::size_t passed = 0;
  if (is_between_frames() && !bytes.empty()) take_header_byte(bytes[passed++]);
  while (header_seen > 0 && passed < bytes.size()) take_header_byte(bytes[passed++]);
  if (header_seen > 0) return passed;
  const std::size_t payload = std::min<std::uint64_t>(payload_left, bytes.size() - passed);
  payload_left -= payload;
  return passed + payload;
}

bool WebSocketBody::close() {
  return !position_.has_seen_close && !std::exchange(is_closing_, true);
}

Piece WebSocketBody::peek(net::Job& reader) {
  if (is_past_last_frame()) return has_closed() ? discard_rest(reader) : Piece{close_frame_};
  Piece piece = inner().peek(reader);
  if (is_closing_ && !piece.bytes.empty())
    piece = {piece.bytes.substr(0, Position(position_).advance(piece.bytes))};
  peeked_ = piece.bytes;
  return piece;
}

// The client's answer still reaches the server, which then closes too.
Piece WebSocketBody::discard_rest(net::Job& reader) {
  const Piece piece = inner().peek(reader);
  if (piece.waiting()) return {};
  if (piece.state != Piece::State::more) return {{}, Piece::State::last};
  inner().consume(piece.bytes.size());
  reader.wake_next_turn();
  return {};
}

void WebSocketBody::consume(std::size_t count) {
  if (is_past_last_frame()) return close_frame_.remove_prefix(count);
  for (std::string_view rest = peeked_.substr(0, count); !rest.empty();)
    rest.remove_prefix(position_.advance(rest));
  peeked_.remove_prefix(count);
  inner().consume(count);
}

}  // namespace tidegate::http1
