#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "tidegate/http/body.hpp"

namespace tidegate::upstream {

/// A body that is streamed from one thread to another, with back-pressure.
class BodyPipe final : public http::Body {
 public:
  /// Each function tells the other thread that it has something to do. An eager pipe fills before it is read.
  BodyPipe(std::function<void()> notify_writer, std::function<void()> notify_reader, bool eager)
      : notify_writer_(std::move(notify_writer)), notify_reader_(std::move(notify_reader)), wanted_(eager) {}

  /// For the writing thread: moves what `source` has available. Returns whether it has ended.
  bool fill(http::Body& source, net::Job& writer);

  // The rest is for the reading thread.
  void wake_reader() { reader_.wake(); }
  void forget_reader() { reader_.unlink(); }
  http::Piece peek(net::Job& reader) override;
  void consume(std::size_t count) override { rest_.remove_prefix(count); }
  const http::Headers* trailers() override { return trailers_ ? &*trailers_ : nullptr; }
  http::Failure failure() const override { return failure_; }
  void release() override {}

 private:
  using State = http::Piece::State;

  static constexpr std::size_t capacity = 64 * 1024;

  const std::function<void()> notify_writer_;
  const std::function<void()> notify_reader_;

  std::mutex mutex_;
  std::string queued_;
  State state_ = State::more;
  bool wanted_;
  std::optional<http::Headers> trailers_;
  http::Failure failure_;

  std::string taken_;
  std::string_view rest_;
  State state_after_taken_ = State::more;
  net::Waiter reader_;
};

}  // namespace tidegate::upstream
