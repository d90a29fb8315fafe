#pragma once

#include <memory>

#include "tidegate/http/body.hpp"
#include "tidegate/http1/head.hpp"
#include "tidegate/net/stream.hpp"

namespace tidegate::http1 {

/// How the end of a body is marked.
enum class BodyFraming : std::uint8_t { length, chunks, close };

/// Takes a body's bytes out of their framing.
class BodyReader {
 public:
  static constexpr std::size_t max_chunk_line = 4 * 1024;
  static constexpr std::size_t max_trailer_size = 64 * 1024;

  void start(BodyFraming delimit, std::uint64_t length = 0);

  http::Piece peek(net::Stream& stream);
  void consume(net::Stream& stream, std::size_t count);

  /// As for http::Body.
  std::size_t splice(net::Stream& stream, net::Stream& sink);

  bool done() const { return stage_ == Stage::done; }
  bool ends_within(std::uint64_t bytes) const { return delimit_ == BodyFraming::length && left_ <= bytes; }
  const http::Headers* trailers() const { return trailers_.get(); }

  /// After a failed piece: what was wrong with the framing, or empty text if the connection ended.
  std::string_view malformed() const { return malformed_; }

 private:
  enum class Stage : std::uint8_t { data, chunk_end, chunk_size, trailers, done, failed };

  // Each returns whether it moved to another stage.
  bool read_chunk_end(Buffer& in);
  bool read_chunk_size(Buffer& in);
  bool read_trailers(Buffer& in);
  bool fail(std::string_view why);

  std::uint64_t left_ = 0;
  std::unique_ptr<http::Headers> trailers_;
  std::string_view malformed_;
  HeadScanner scanner_;
  BodyFraming delimit_ = BodyFraming::length;
  Stage stage_ = Stage::done;
};

}  // namespace tidegate::http1
