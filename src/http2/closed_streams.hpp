#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include <nghttp2/nghttp2.h>

namespace tidegate::http2 {

/// Answers a client's frames on streams that it has ended or skipped (RFC 9113, sections 5.1 and 5.1.1).
/// nghttp2 drops frames on any closed stream unseen, as they may have crossed our reset; on these they cannot
/// have.
class ClosedStreams {
 public:
  /// Takes all that the client sends, after the session has.
  void scan(std::string_view bytes, nghttp2_session* session);

 private:
  static constexpr std::size_t head_size = 9;

  struct Ended {
    std::int32_t id = 0;
    bool by_reset = false;
  };

  void check(const nghttp2_frame_hd& frame, nghttp2_session* session);

  /// The latest streams, each in a place that its id gives.
  std::array<Ended, 16> ended_{};
  /// The latest gap in the ids lies between these two.
  std::pair<std::int32_t, std::int32_t> skipped_;
  std::int32_t highest_ = -1;
  std::size_t bytes_to_skip_ = NGHTTP2_CLIENT_MAGIC_LEN;
  std::array<char, head_size> head_{};
  std::uint8_t head_filled_ = 0;
};

}  // namespace tidegate::http2
