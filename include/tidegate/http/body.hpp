#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "tidegate/http/headers.hpp"
#include "tidegate/http/reason.hpp"
#include "tidegate/net/job.hpp"

namespace tidegate::net {
class Stream;
}  // namespace tidegate::net

namespace tidegate::http {

struct Piece {
  enum class State { more, last, failed };

  bool is_last() const { return state == State::last; }
  bool failed() const { return state == State::failed; }
  bool waiting() const { return state == State::more && bytes.empty(); }

  /// Valid until the body is next used, or the current job returns.
  std::string_view bytes;
  State state = State::more;
};

/// Bytes that their reader pulls. A source takes in more only as the reader consumes, which is the
/// back-pressure.
class Body {
 public:
  /// The bytes available now. If there are none yet, `reader` is woken when that may have changed.
  virtual Piece peek(net::Job& reader) = 0;

  /// Drops bytes of the last peek.
  virtual void consume(std::size_t count) = 0;

  /// Queues bytes on the sink without bringing them into the process, if it can. They count as consumed.
  virtual std::size_t splice_into(net::Stream& /*sink*/) { return 0; }
  /// After the last piece. Null if there are none.
  virtual const Headers* trailers() { return nullptr; }

  /// After a failed piece.
  virtual Failure failure() const { return {}; }

  /// Its reader has timed out. Returns whether it can report that in its last piece, as gRPC trailers do.
  virtual bool end_with(const Failure& /*cause*/) { return false; }

  /// Whether it is certain to give just what a head with this length announces, and never to throw.
  virtual bool guarantees_length(std::optional<std::uint64_t> /*length*/) const { return false; }
  /// Its reader is done with it, whether or not it has ended.
  virtual void release() = 0;

 protected:
  virtual ~Body() = default;
};

struct ReleaseBody {
  void operator()(Body* body) const { body->release(); }
};

using BodyPtr = std::unique_ptr<Body, ReleaseBody>;

/// A body that passes another through. It is made with `new`, and its release deletes it.
class BodyWrapper : public Body {
 public:
  explicit BodyWrapper(BodyPtr inner) : inner_(std::move(inner)) {}

  Piece peek(net::Job& reader) override { return inner_->peek(reader); }
  void consume(std::size_t count) override { inner_->consume(count); }
  const Headers* trailers() override { return inner_->trailers(); }
  Failure failure() const override { return inner_->failure(); }
  void release() override { delete this; }

 protected:
  Body& inner() const { return *inner_; }

 private:
  BodyPtr inner_;
};

template <class T, class... Arguments>
BodyPtr make_body(Arguments&&... arguments) {
  return BodyPtr(new T(std::forward<Arguments>(arguments)...));
}

/// Wraps a body whose source may be destroyed before its reader is. From then on it fails.
class DetachableBody final : public Body {
 public:
  BodyPtr lend(BodyPtr source, std::optional<std::uint64_t> length) {
    left_ = length;
    source_ = std::move(source);
    return BodyPtr(this);
  }

  Piece peek(net::Job& reader) override {
    return source_ ? source_->peek(reader) : Piece{{}, Piece::State::failed};
  }
  void consume(std::size_t count) override {
    if (left_) *left_ -= count;
    if (source_) source_->consume(count);
  }
  std::size_t splice_into(net::Stream& sink) override {
    const std::size_t count = source_ ? source_->splice_into(sink) : 0;
    if (left_) *left_ -= count;
    return count;
  }
  const Headers* trailers() override { return source_ ? source_->trailers() : nullptr; }
  Failure failure() const override { return source_ ? source_->failure() : Failure{Reason::client_closed}; }
  bool guarantees_length(std::optional<std::uint64_t> length) const override { return length == left_; }
  void release() override { source_.reset(); }

 private:
  BodyPtr source_;
  std::optional<std::uint64_t> left_;
};

/// Text that outlives the body.
class TextBody : public Body {
 public:
  BodyPtr lend(std::string_view text) {
    rest_ = text;
    return BodyPtr(this);
  }

  Piece peek(net::Job& /*reader*/) override {
    constexpr std::size_t max_piece = 64 * 1024;
    return {rest_.substr(0, max_piece), rest_.size() > max_piece ? Piece::State::more : Piece::State::last};
  }

  void consume(std::size_t count) override { rest_.remove_prefix(count); }
  bool guarantees_length(std::optional<std::uint64_t> length) const override {
    return length == rest_.size();
  }
  void release() override {}

 private:
  std::string_view rest_;
};

}  // namespace tidegate::http
