#pragma once

#include "tidegate/http/grpc.hpp"
#include "tidegate/http/message.hpp"
#include "tidegate/net/timer.hpp"
#include "tidegate/resilience/outcome.hpp"

namespace tidegate::upstream {

class UpstreamRequest;

/// The body of an attempt that has answered. It times both of its ends, so that it can tell whose fault a cut
/// is.
class ResponseBody final : public http::Body, net::Job {
 public:
  explicit ResponseBody(UpstreamRequest& request) : request_(request) {}

  /// Becomes the response's body. With `awaits_outcome`, its end decides the call's outcome.
  void attach_to(http::Response& response, bool is_grpc, bool awaits_outcome);
  bool is_attached() const { return is_attached_; }

  http::Piece peek(net::Job& reader) override;
  void consume(std::size_t count) override;
  std::size_t splice_into(net::Stream& sink) override;
  const http::Headers* trailers() override;
  http::Failure failure() const override { return cut_; }
  bool end_with(const http::Failure& cause) override;
  bool guarantees_length(std::optional<std::uint64_t> length) const override {
    return !progress_.is_begun && length == progress_.length;
  }
  void release() override;

 private:
  struct Progress {
    int status = 0;
    bool awaits_outcome = false;
    bool is_grpc = false;
    bool is_event_stream = false;
    std::optional<std::uint64_t> length;
    /// Whether any of it has been consumed.
    bool is_begun = false;
    /// Whether it waits for the upstream, and not for its reader.
    bool is_waiting = false;
    bool last_peek_was_empty = false;
    /// Whether a breaker trial, and an adaptive limit, have stopped waiting for its end.
    bool is_long = false;
    Time began;
    Time timed_until;
    /// How long its reader has delayed it, and how much of that the reader has not caught up on.
    Duration reader_delay{};
    Duration lag{};
    http::Piece last_peeked;
    http::GrpcFraming framing;
  };

  void run() override;
  void update_clock();
  void note_long_body();
  bool trial_may_pass_early() const;
  void end_at_total_timeout();

  /// Only the first outcome counts.
  void settle(const resilience::Outcome& outcome);
  resilience::Outcome classify_whole() const;
  resilience::Outcome classify_cut() const;
  resilience::Outcome classify_unfinished() const;

  bool can_end_with_status() const;
  void cut(http::Failure cause);
  http::Piece last_piece();
  void end_call();

  UpstreamRequest& request_;
  Progress progress_;
  /// Why it was cut, once the attempt has ended.
  http::Failure cut_;
  http::Headers own_trailers_;
  net::Waiter reader_;
  net::Timer timer_{*this};
  bool is_attached_ = false;
};

}  // namespace tidegate::upstream
