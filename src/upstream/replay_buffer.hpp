#pragma once

#include <string>

#include "tidegate/http/exchange.hpp"

namespace tidegate::upstream {

inline constexpr std::string_view body_is_dropped =
    "a filter dropped the request's body while it was being sent";
inline constexpr std::string_view body_is_gone = "the request's body was sent before, and no copy was kept";

/// A request's body, with a bounded copy of what has been read, so that it can be sent again.
class ReplayBuffer {
 public:
  /// Reads the body from its start, and knows how much time that took.
  class Reader final : public http::Body {
   public:
    /// Null stands for a request with no body.
    void open(ReplayBuffer* buffer) {
      buffer_ = buffer;
      position_ = 0;
      began_ = never;
      is_waiting_ = false;
    }
    /// Whether it waits for the client.
    bool is_waiting() const { return is_waiting_; }
    /// How long the upload has been moving, or waiting for the client.
    Duration time_taken() const {
      return began_ == never ? Duration{} : (is_waiting_ ? net::now() : last_moved_) - began_;
    }

    http::Piece peek(net::Job& reader) override;
    void consume(std::size_t count) override;
    std::size_t splice_into(net::Stream& sink) override;
    const http::Headers* trailers() override {
      return buffer_->source_ ? buffer_->source_->trailers() : nullptr;
    }
    http::Failure failure() const override {
      return buffer_->source_ ? buffer_->source_->failure()
                              : http::Failure{http::Reason::internal_error, std::string(body_is_dropped)};
    }
    bool guarantees_length(std::optional<std::uint64_t> length) const override {
      return position_ == 0 && length == buffer_->length_;
    }
    // The source may be a filter's, which must go when the request lets go of it: before the filter's state
    // does.
    void release() override {
      if (this == &buffer_->in_request_) buffer_->source_.reset();
    }

   private:
    ReplayBuffer* buffer_ = nullptr;
    std::uint64_t position_ = 0;
    Time began_ = never;
    Time last_moved_;
    bool is_waiting_ = false;
  };

  /// Takes the request's body, and leaves a reader in its place.
  ReplayBuffer(http::Exchange& exchange, std::uint64_t max_copy);
  ReplayBuffer(const ReplayBuffer&) = delete;
  ReplayBuffer& operator=(const ReplayBuffer&) = delete;

  /// False once a filter has given the request another body.
  bool is_in(const http::Request& request) const { return request.body.get() == &in_request_; }
  bool can_rewind() const { return copy_.size() == consumed_; }
  /// Whether the copy has all of it, so that two readers can run at once.
  bool is_whole() const { return source_ended_ && can_rewind(); }
  std::size_t copied_bytes() const { return copy_.size(); }

 private:
  http::Exchange& exchange_;
  http::BodyPtr source_;
  const std::optional<std::uint64_t> length_;
  const std::uint64_t max_copy_;
  Reader in_request_;
  http::Piece last_peeked_;
  std::string copy_;
  std::uint64_t consumed_ = 0;
  bool source_ended_ = false;
};

}  // namespace tidegate::upstream
