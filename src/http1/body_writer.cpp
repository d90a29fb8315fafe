#include "tidegate/http1/body_writer.hpp"

#include <array>
#include <charconv>

namespace tidegate::http1 {

namespace {

void write_chunk(net::Stream& stream, std::string_view bytes) {
  std::array<char, 16> digits{};
  stream.out.append(
      {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), bytes.size(), 16).ptr});
  stream.out.append("\r\n");
  stream.write(bytes);
  stream.out.append("\r\n");
}

}  // namespace

BodyWriter::State BodyWriter::pump(net::Stream& stream, net::Job& job, std::uint64_t& moved) {
  // What one connection may move before the others get their turn. Each piece counts as at least 1 KiB.
  constexpr std::size_t turn = 1024 * 1024;
  // Tells the body's source, once it has bytes again, that the wait is no longer its fault.
  if (body_ != nullptr && body_was_waiting_ && stream.congested())
    body_was_waiting_ = body_->peek(job).waiting();
  for (std::size_t spent = 0; body_ != nullptr && !stream.congested() && !stream.write_failed();) {
    if (spent >= turn) {
      job.wake_next_turn();
      break;
    }
    const std::size_t spliced = moved > 0 && delimit_ == BodyFraming::length ? body_->splice_into(stream) : 0;
    moved += spliced;
    spent += spliced;
    if (spliced > 0 || stream.congested()) continue;
    const http::Piece piece = body_->peek(job);
    if (piece.failed()) return State::body_failed;
    body_was_waiting_ = piece.waiting();
    if (body_was_waiting_) break;
    if (delimit_ != BodyFraming::chunks) {
      stream.write(piece.bytes);
    } else if (!piece.bytes.empty()) {
      write_chunk(stream, piece.bytes);
    }
    body_->consume(piece.bytes.size());
    moved += piece.bytes.size();
    spent += std::max<std::size_t>(piece.bytes.size(), 1024);
    if (!piece.is_last()) continue;
    if (delimit_ == BodyFraming::chunks) write_last_chunk(stream.out, body_->trailers());
    body_ = nullptr;
  }
  if (body_ == nullptr && closes_) stream.expect_close();
  const bool flushed = body_ == nullptr ? stream.flush_in_batch() : stream.flush();
  if (stream.write_failed()) return State::write_failed;
  if (!flushed) return State::congested;
  return body_ == nullptr ? State::done : State::waiting;
}

}  // namespace tidegate::http1
