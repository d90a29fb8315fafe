#pragma once

#include <string_view>

#include "tidegate/base/buffer.hpp"
#include "tidegate/http/message.hpp"

namespace tidegate::http1 {

/// Finds where a head ends, looking at each byte once however the head arrives.
class HeadScanner {
 public:
  enum class State { incomplete, complete, bare_line_feed, too_large };

  State scan(std::string_view bytes, std::size_t max_size);

  /// The size of the complete head. The next scan starts afresh.
  std::size_t take() { return std::exchange(scanned_, 0); }

 private:
  std::uint32_t scanned_ = 0;
};

/// What a head says about its connection.
struct Framing {
  bool http10 = false;
  bool keep_alive = false;
  bool chunked = false;
  /// The Upgrade header, if Connection names it. It is a view of the message.
  std::string_view upgrade;
  /// From a reply's Keep-Alive header.
  std::optional<Duration> idle_timeout;
};

/// The error for a message in a transfer coding that the gateway does not know.
inline constexpr std::string_view unknown_coding = "a Transfer-Encoding other than chunked";

// Each parser copies the bytes into the message, and returns what is wrong with them, or empty text.
std::string_view parse_request(std::string_view head, http::Request& request, Framing& framing);
std::string_view parse_response(std::string_view head, http::Response& response, Framing& framing);
std::string_view parse_trailers(std::string_view section, http::Headers& trailers);

/// `authority` is the Host of a request that has none.
void write_request(Buffer& out, const http::Request& request, std::string_view authority, bool has_body);

/// `connection_lines` are whole header lines about framing and the connection.
void write_response(Buffer& out, const http::Response& response, std::string_view connection_lines);

void write_last_chunk(Buffer& out, const http::Headers* trailers);

}  // namespace tidegate::http1
