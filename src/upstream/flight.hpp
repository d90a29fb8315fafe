#pragma once

#include <vector>

#include "guards.hpp"
#include "lane.hpp"
#include "tidegate/upstream/pinned_pools.hpp"
#include "upload.hpp"

namespace tidegate::upstream {

/// An exchange's call to an upstream, with its attempts. Once the head has come, it is the response's body.
class Flight final : public http::Exchange::Attachment, http::Body {
 public:
  Task<> fly(http::Exchange& exchange, const Caller& caller);

  bool can_resend() const { return (!delivered_ || repeatable_) && upload_.can_rewind(); }

  void reset() override;

 private:
  enum class Next { done, retry, resend };

  void prepare(http::Exchange& exchange, const Caller& caller);
  std::uint64_t key_hash();
  bool choose_endpoint();
  void send(bool fresh);
  Time deadline() const;
  Time next_check();
  http::Failure timeout() const;
  Next take_response();
  Next take_failure();
  bool spend_retry(bool was_sent);
  bool client_stalled() const;
  bool client_deadline_passed() const;
  void judge_endpoint(int status);
  void end_attempt();
  void conclude();

  http::Piece peek(net::Job& reader) override;
  void consume(std::size_t count) override;
  std::size_t splice_into(net::Stream& sink) override { return call_->splice_into(sink); }
  const http::Headers* trailers() override { return call_->trailers(); }
  http::Failure failure() const override { return call_ ? call_->failure() : http::Failure{}; }
  void release() override;

  const Plan& plan() const { return *lane_->plan; }
  Upstream& upstream() const { return *lane_->upstream; }

  http::Exchange* exchange_ = nullptr;
  const Policy* policy_ = nullptr;
  std::shared_ptr<Lane> lane_;
  /// Null unless the client's connection has signed in somewhere.
  PinnedPools* pinned_ = nullptr;
  Guards guards_;
  Upload upload_;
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
  /// The size of the body's last piece, once that is at hand.
  std::size_t left_of_last_ = 0;
  int retries_ = 0;
  int resends_ = 0;
  bool repeatable_ = false;
  /// Whether an endpoint may have acted on the request.
  bool delivered_ = false;
  bool awaits_grpc_status_ = false;
};

}  // namespace tidegate::upstream
