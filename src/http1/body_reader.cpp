#include "tidegate/http1/body_reader.hpp"

#include <charconv>

namespace tidegate::http1 {

using http::Piece;
using Read = net::Stream::Read;

void BodyReader::start(BodyFraming delimit, std::uint64_t length) {
  delimit_ = delimit;
  left_ = delimit == BodyFraming::close ? UINT64_MAX : length;
  stage_ = delimit == BodyFraming::chunks ? Stage::chunk_size : left_ > 0 ? Stage::data : Stage::done;
  trailers_.reset();
  malformed_ = {};
  scanner_ = {};
}

Piece BodyReader::peek(net::Stream& stream) {
  Buffer& in = stream.in;
  while (true) {
    switch (stage_) {
      case Stage::done:
        return {{}, Piece::State::last};
      case Stage::failed:
        return {{}, Piece::State::failed};
      case Stage::data:
        if (in.empty()) break;
        return {in.view().substr(0, left_), ends_within(in.size()) ? Piece::State::last : Piece::State::more};
      case Stage::chunk_end:
        if (read_chunk_end(in)) continue;
        break;
      case Stage::chunk_size:
        if (read_chunk_size(in)) continue;
        break;
      case Stage::trailers:
        if (read_trailers(in)) continue;
        break;
    }
    const Read result = stream.read(in.empty() && !ends_within(Buffer::small_block) ? Buffer::large_block
                                                                                    : Buffer::small_block);
    if (result == Read::blocked) return {};
    if (result != Read::some)
      stage_ = result == Read::ended && delimit_ == BodyFraming::close ? Stage::done : Stage::failed;
  }
}

void BodyReader::consume(net::Stream& stream, std::size_t count) {
  if (count == 0) return;
  stream.in.consume(count);
  left_ -= count;
  if (left_ == 0) stage_ = delimit_ == BodyFraming::chunks ? Stage::chunk_end : Stage::done;
}

std::size_t BodyReader::splice(net::Stream& stream, net::Stream& sink) {
  // Below this, a copy is as cheap.
  constexpr std::uint64_t worth_splicing = 32 * 1024;
  if (stage_ != Stage::data || delimit_ != BodyFraming::length || left_ < worth_splicing) return 0;
  const std::size_t count = sink.splice_from(stream, left_);
  left_ -= count;
  if (left_ == 0) stage_ = Stage::done;
  return count;
}

bool BodyReader::fail(std::string_view why) {
  malformed_ = why;
  stage_ = Stage::failed;
  return true;
}

bool BodyReader::read_chunk_end(Buffer& in) {
  constexpr std::string_view line_end = "\r\n";
  if (!line_end.starts_with(in.view().substr(0, line_end.size())))
    return fail("a chunk is longer than its size");
  if (in.size() < line_end.size()) return false;
  in.consume(line_end.size());
  stage_ = Stage::chunk_size;
  return true;
}

bool BodyReader::read_chunk_size(Buffer& in) {
  const std::size_t end = in.view().substr(0, max_chunk_line).find('\n');
  if (end == std::string_view::npos)
    return in.size() >= max_chunk_line && fail("a chunk's size line is too long");
  std::string_view line = in.view().substr(0, end);
  if (!line.ends_with('\r')) return fail("a chunk's size line ends without CR");
  line.remove_suffix(1);
  const auto [digits_end, error] = std::from_chars(line.data(), line.data() + line.size(), left_, 16);
  const std::string_view extensions = trim(line.substr(digits_end - line.data()));
  if (error != std::errc{} || !(extensions.empty() || extensions.starts_with(';')) ||
      !http::is_field_value(extensions))
    return fail("a malformed chunk size");
  in.consume(end + 1);
  stage_ = left_ > 0 ? Stage::data : Stage::trailers;
  return true;
}

bool BodyReader::read_trailers(Buffer& in) {
  const HeadScanner::State state = scanner_.scan(in.view(), max_trailer_size);
  if (state == HeadScanner::State::incomplete) return false;
  if (state != HeadScanner::State::complete) return fail("malformed or oversized trailers");
  const std::string_view section = in.view().substr(0, scanner_.take());
  if (section != "\r\n") {
    trailers_ = std::make_unique<http::Headers>();
    if (const std::string_view error = parse_trailers(section, *trailers_); !error.empty())
      return fail(error);
  }
  in.consume(section.size());
  stage_ = Stage::done;
  return true;
}

}  // namespace tidegate::http1
