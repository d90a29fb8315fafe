#include "tidegate/compression/compress.hpp"

#include "encoder.hpp"

namespace tidegate::compression {

using http::Piece;
using Flush = Encoder::Flush;

namespace {

class CompressedBody final : public http::BodyWrapper {
 public:
  CompressedBody(http::BodyPtr source, std::optional<std::uint64_t> length, Encoding encoding,
                 std::shared_ptr<Stats> stats)
      : BodyWrapper(std::move(source)),
        encoder_(Encoder::borrow(encoding, length)),
        stats_(std::move(stats)),
        counts_(stats_->of(encoding)) {
    counts_.replies.add();
  }

  Piece peek(net::Job& reader) override {
    if (output_.empty() && state_ == Piece::State::more) produce(reader);
    return {state_ == Piece::State::failed ? std::string_view() : output_.view(), state_};
  }

  void consume(std::size_t count) override { output_.consume(count); }

  http::Failure failure() const override {
    return has_fault_ ? http::Failure{http::Reason::internal_error, "the compressor failed"}
                      : inner().failure();
  }

 private:
  /// What the encoder has taken and not flushed.
  enum class Backlog { none, some, overdue };

  /// Takes all that the source has, up to a slice, so that it leaves in one write.
  void produce(net::Job& reader) {
    while (state_ == Piece::State::more) {
      if (taken_this_turn_ >= slice_size) return yield(reader);
      const Piece piece = inner().peek(reader);
      if (piece.waiting()) return flush_if_overdue(reader);
      if (piece.failed()) {
        state_ = piece.state;
      } else {
        take(piece);
      }
    }
  }

  // More is often in the socket by the next turn, and each flush makes the output larger.
  void flush_if_overdue(net::Job& reader) {
    if (backlog_ == Backlog::none) return;
    if (backlog_ == Backlog::some) return yield(reader);
    encode({}, Flush::sync);
    backlog_ = Backlog::none;
  }

  /// The reader first gets the output that there is, and then finds none.
  void yield(net::Job& reader) {
    if (!output_.empty()) return;
    taken_this_turn_ = 0;
    if (backlog_ == Backlog::some) backlog_ = Backlog::overdue;
    reader.wake_next_turn();
  }

  void take(const Piece& piece) {
    const std::string_view taken = piece.bytes.substr(0, slice_size - taken_this_turn_);
    if (piece.is_last() && taken.size() == piece.bytes.size()) state_ = Piece::State::last;
    encode(taken, state_ == Piece::State::last ? Flush::finish : Flush::none);
    inner().consume(taken.size());
    taken_this_turn_ += taken.size();
    backlog_ = Backlog::some;
    if (state_ != Piece::State::more) encoder_.reset();
  }

  void encode(std::string_view input, Flush flush) {
    const std::size_t before = output_.size();
    has_fault_ = !encoder_->encode(input, flush, output_);
    if (has_fault_) state_ = Piece::State::failed;
    counts_.bytes_in.add(input.size());
    counts_.bytes_out.add(output_.size() - before);
  }

  Encoder::Borrowed encoder_;
  std::shared_ptr<Stats> stats_;
  Stats::Counts& counts_;
  Buffer output_;
  std::size_t taken_this_turn_ = 0;
  Backlog backlog_ = Backlog::none;
  Piece::State state_ = Piece::State::more;
  bool has_fault_ = false;
};

}  // namespace

bool can_stream() {
  constexpr std::size_t max_streams = 256;
  return Encoder::borrowed() < max_streams;
}

http::BodyPtr compress(http::BodyPtr source, std::optional<std::uint64_t> length, Encoding encoding,
                       std::shared_ptr<Stats> stats) {
  return http::make_body<CompressedBody>(std::move(source), length, encoding, std::move(stats));
}

}  // namespace tidegate::compression
