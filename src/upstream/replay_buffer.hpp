#pragma once

#include <string>

#include "tidegate/http/body.hpp"

namespace tidegate::upstream {

/// A request's body as its attempts read it. It keeps a bounded copy for sending again, and knows how much
/// time it took.
class ReplayBuffer final : public http::Body {
 public:
  void open(http::Body& source, std::uint64_t max_copy) {
    source_ = &source;
    max_copy_ = max_copy;
  }
  bool is_open() const { return source_ != nullptr; }

  void close() {
    source_ = nullptr;
    copy_ = std::string();
    position_ = 0;
    lost_ = source_ended_ = false;
    restart_clock();
  }

  bool can_rewind() const { return !lost_; }
  void rewind() {
    position_ = 0;
    restart_clock();
  }

  /// Whether it waits for the client.
  bool is_waiting() const { return is_waiting_; }

  /// How long this attempt's upload has been moving, or waiting for the client.
  Duration time_taken() const {
    return began_ == never ? Duration{} : (is_waiting_ ? net::now() : last_moved_) - began_;
  }

  http::Piece peek(net::Job& reader) override {
    if (began_ == never) began_ = last_moved_ = net::now();
    using State = http::Piece::State;
    if (position_ < copy_.size() || source_ended_) {
      const std::string_view rest = std::string_view(copy_).substr(position_);
      return {rest, source_ended_ ? State::last : State::more};
    }
    last_peeked_ = source_->peek(reader);
    if (std::exchange(is_waiting_, last_peeked_.waiting())) last_moved_ = net::now();
    return last_peeked_;
  }

  void consume(std::size_t count) override {
    last_moved_ = net::now();
    if (position_ < copy_.size() || source_ended_) {
      position_ += count;
      return;
    }
    if (!lost_ && copy_.size() + count > max_copy_) {
      lost_ = true;
      copy_ = std::string();
    }
    if (!lost_) copy_ += last_peeked_.bytes.substr(0, count);
    position_ = copy_.size();
    last_peeked_.bytes.remove_prefix(count);
    source_ended_ = last_peeked_.is_last() && last_peeked_.bytes.empty();
    source_->consume(count);
  }

  const http::Headers* trailers() override { return source_->trailers(); }
  http::Failure failure() const override { return source_->failure(); }
  void release() override {}

 private:
  void restart_clock() {
    began_ = never;
    is_waiting_ = false;
  }

  http::Body* source_ = nullptr;
  http::Piece last_peeked_;
  std::string copy_;
  std::size_t position_ = 0;
  std::uint64_t max_copy_ = 0;
  Time began_ = never;
  Time last_moved_;
  bool lost_ = false;
  bool source_ended_ = false;
  bool is_waiting_ = false;
};

}  // namespace tidegate::upstream
