#include "resuming_body.hpp"

#include <xxhash.h>

#include "detached_call.hpp"
#include "tidegate/cache/validation.hpp"

namespace tidegate::cache {

using http::Piece;

namespace {

class RunningHash {
 public:
  RunningHash() {
    if (!state_) throw std::bad_alloc();
    XXH3_64bits_reset(state_.get());
  }

  void add(std::string_view bytes) {
    XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
    size += bytes.size();
  }

  std::uint64_t value() const { return XXH3_64bits_digest(state_.get()); }

  std::uint64_t size = 0;

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(), XXH3_freeState};
};

class ResumingBody final : public http::Body {
 public:
  ResumingBody(http::BodyPtr shared, http::Exchange& exchange, std::shared_ptr<http::Handler> rest)
      : source_(std::move(shared)),
        exchange_(exchange),
        rest_(std::move(rest)),
        status_(exchange.response.status),
        tag_(exchange.response.headers.find("ETag").value_or("")) {}

  Piece peek(net::Job& reader) override {
    if (!skipped_) {
      peeked_ = source_->peek(reader);
      if (!peeked_.failed() || source_->failure().reason != http::Reason::client_timeout) return peeked_;
      call_again(reader);
    }
    if (call_ && !call_->exchange().answered()) return {};
    if (call_) take_answer();
    return source_ ? skip(reader) : Piece{{}, Piece::State::failed};
  }

  void consume(std::size_t count) override {
    if (!skipped_) sent_.add(peeked_.bytes.substr(0, count));
    peeked_.bytes.remove_prefix(std::min(count, peeked_.bytes.size()));
    if (source_) source_->consume(count);
  }

  const http::Headers* trailers() override { return source_->trailers(); }

  http::Failure failure() const override {
    if (source_) return source_->failure();
    return {http::Reason::client_timeout,
            "the client fell behind others in a reply over max_object, and the reply differed when it was "
            "fetched again"};
  }

  bool guarantees_length(std::optional<std::uint64_t> length) const override { return !length; }
  void release() override { delete this; }

 private:
  void call_again(net::Job& reader) {
    source_.reset();
    skipped_.emplace();
    call_ = std::make_unique<DetachedCall>(exchange_, rest_);
    remove_conditions(call_->exchange().request.headers);
    call_->start(reader);
  }

  void take_answer() {
    call_->report_to(exchange_);
    const http::Response& response = call_->exchange().response;
    if (response.status == status_ && response.headers.find("ETag").value_or("") == tag_)
      source_ = DetachedCall::body_of(std::move(call_));
    call_.reset();
  }

  Piece skip(net::Job& reader) {
    RunningHash& skipped = skipped_.value();
    const Piece piece = source_->peek(reader);
    if (skipped.size == sent_.size || piece.waiting() || piece.failed()) return piece;
    const std::string_view bytes = piece.bytes.substr(0, sent_.size - skipped.size);
    skipped.add(bytes);
    source_->consume(bytes.size());
    exchange_.touch();
    if (skipped.size == sent_.size ? skipped.value() != sent_.value() : piece.is_last()) source_.reset();
    reader.wake_next_turn();
    return {};
  }

  http::BodyPtr source_;
  http::Exchange& exchange_;
  std::shared_ptr<http::Handler> rest_;
  int status_;
  std::string tag_;
  Piece peeked_;
  RunningHash sent_;
  /// Set from the second call on.
  std::optional<RunningHash> skipped_;
  std::unique_ptr<DetachedCall> call_;
};

}  // namespace

http::BodyPtr make_resuming(http::BodyPtr shared, http::Exchange& exchange,
                            std::shared_ptr<http::Handler> rest) {
  return http::make_body<ResumingBody>(std::move(shared), exchange, std::move(rest));
}

}  // namespace tidegate::cache
