#pragma once

#include <cstdint>

#include "tidegate/http/body.hpp"

namespace tidegate::http1 {

/// What a WebSocket's server sends. It follows the frames, so that a close frame can go between two of them.
class WebSocketBody final : public http::BodyWrapper {
 public:
  using BodyWrapper::BodyWrapper;

  /// After the frame that is under way, it says "going away", and drops what else the server sends. Returns
  /// false if either of them has begun to close already.
  bool close();
  /// Whether its own close frame has been read.
  bool has_closed() const { return close_frame_.empty(); }

  http::Piece peek(net::Job& reader) override;
  void consume(std::size_t count) override;

 private:
  /// A place in the frames of RFC 6455.
  struct Position {
    bool is_between_frames() const { return header_seen == 0 && payload_left == 0; }
    /// Goes no further than the end of a frame. Returns how many bytes it has passed.
    std::size_t advance(std::string_view bytes);
    void take_header_byte(unsigned char byte);

    std::uint64_t payload_left = 0;
    std::uint8_t header_seen = 0;
    /// Where the length ends in the header, and where the header does.
    std::uint8_t length_end = 0;
    std::uint8_t header_end = 0;
    bool has_seen_close = false;
  };

  bool is_past_last_frame() const { return is_closing_ && position_.is_between_frames(); }
  http::Piece discard_rest(net::Job& reader);

  Position position_;
  std::string_view peeked_;
  /// What is left of it: the status 1001, and no reason.
  std::string_view close_frame_ = "\x88\x02\x03\xe9";
  bool is_closing_ = false;
};

}  // namespace tidegate::http1
