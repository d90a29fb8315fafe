#pragma once

#include <vector>

#include "guards.hpp"
#include "replay_buffer.hpp"
#include "tidegate/http/grpc.hpp"
#include "tidegate/upstream/pinned_pools.hpp"
#include "worker_upstream.hpp"

namespace tidegate::upstream {

/// An exchange's call to an upstream, with its attempts. Once the head has come, it is the response's body.
class UpstreamRequest final : public http::Exchange::Attachment, http::Body, net::Job {
 public:
  Task<> send(http::Exchange& exchange, const Caller& caller);

  bool can_resend() const { return (!delivered_ || repeatable_) && upload_.can_rewind(); }

  void reset() override;

 private:
  enum class Next { done, retry, resend };

  /// What is known of the reply's body.
  struct Download {
    /// Whether the call's verdict waits for the body's end.
    bool awaits_verdict = false;
    bool is_grpc = false;
    bool has_length = false;
    /// Whether it waits for the upstream, and not for its reader.
    bool is_waiting = false;
    /// Whether a trial, and an adaptive limit, have stopped waiting for its end.
    bool is_long = false;
    Time began;
    Time clocked_until;
    /// How long its reader has held it up, and how much of that the reader has not caught up on.
    Duration held_up{};
    Duration lag{};
    http::Piece last_peeked;
    http::GrpcFraming framing;
    /// For an adaptive limit, unless the call turns out to fail.
    std::optional<Duration> latency;
  };

  void prepare(http::Exchange& exchange, const Caller& caller);
  std::uint64_t key_hash();
  bool choose_endpoint();
  bool pass_on_client_deadline();
  void start_attempt(bool fresh);
  Time deadline() const;
  Time next_check();
  http::Failure timeout() const;
  Next take_response();
  Next take_failure();
  bool spend_retry(bool was_sent);
  Duration upstream_time() const;
  bool had_too_little_time() const;
  bool client_stalled() const;
  bool client_deadline_passed() const;
  void judge_status(int status, bool is_final);
  void blame_endpoint(Health::Fault fault, std::string_view cause);
  void count_failure();
  void end_attempt();
  void conclude();

  // These are about the reply's body, and are in flight_body.cpp.
  void begin_body();
  void clock_body();
  void note_long_body();
  bool trial_may_pass_early() const;
  bool is_event_stream() const;
  void run() override;
  void end_total();
  void sample_latency();
  void judge_whole_body();
  void judge_cut_body(const http::Failure& cause, bool against_breaker = true);
  void judge_unfinished_body();
  bool can_end_with_status() const;
  void cut(http::Failure cause);
  http::Piece last_piece();

  http::Piece peek(net::Job& reader) override;
  void consume(std::size_t count) override;
  std::size_t splice_into(net::Stream& sink) override;
  const http::Headers* trailers() override { return call_ ? call_->trailers() : &own_trailers_; }
  http::Failure failure() const override { return cut_; }
  bool end_with(const http::Failure& cause) override;
  void release() override;

  const UpstreamSettings& settings() const { return *local_->settings; }
  Upstream& upstream() const { return *local_->upstream; }

  http::Exchange* exchange_ = nullptr;
  const Policy* policy_ = nullptr;
  std::shared_ptr<WorkerUpstream> local_;
  /// Null unless the client's connection has signed in somewhere.
  PinnedPools* pinned_ = nullptr;
  Guards guards_;
  ReplayBuffer upload_;
  http::CallPtr call_;
  /// Set while an attempt is under way.
  Endpoint* endpoint_ = nullptr;
  std::vector<const balance::Member*> tried_;
  std::string_view new_cookie_;
  std::uint64_t hash_ = 0;
  std::size_t position_ = 0;
  /// These two move forward by the time that each attempt's upload took.
  Time began_;
  Time admitted_;
  Time attempt_began_;
  Time total_deadline_;
  /// From grpc-timeout.
  std::optional<Time> client_deadline_;

  Download download_;
  /// Why the body was cut, once the call has gone.
  http::Failure cut_;
  http::Headers own_trailers_;
  net::Waiter reader_;
  net::Timer timer_{*this};
  int retries_ = 0;
  int resends_ = 0;
  bool repeatable_ = false;
  /// Whether an endpoint may have acted on the request.
  bool delivered_ = false;
  bool timed_out_ = false;
  bool counted_failure_ = false;
};

}  // namespace tidegate::upstream
