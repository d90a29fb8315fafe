#include "tidegate/http/tee.hpp"

#include "tidegate/base/buffer.hpp"

namespace tidegate::http {

namespace {

constexpr std::size_t max_backlog = 1024 * 1024;
constexpr std::size_t max_worker_backlog = 16 * max_backlog;
constinit thread_local std::size_t worker_backlog = 0;

/// What the original has read and the copy has not.
struct Backlog {
  void add(std::string_view more) {
    if (copy == nullptr) return;
    if (bytes.size() + more.size() > max_backlog || worker_backlog + more.size() > max_worker_backlog)
      return abandon();
    bytes.append(more);
    worker_backlog += more.size();
    reader.wake();
  }

  void drop(std::size_t count) {
    bytes.consume(count);
    worker_backlog -= count;
  }

  void abandon() {
    if (copy != nullptr) std::exchange(copy, nullptr)->stop(Reason::client_closed);
    drop(bytes.size());
    reader.wake();
  }

  /// Null once the copy is given up.
  Exchange* copy;
  Buffer bytes;
  bool ended = false;
  Headers trailers;
  net::Waiter reader;
};

class Original final : public BodyWrapper {
 public:
  Original(BodyPtr inner, std::shared_ptr<Backlog> backlog)
      : BodyWrapper(std::move(inner)), backlog_(std::move(backlog)) {}
  ~Original() override {
    if (!backlog_->ended) backlog_->abandon();
  }

  Piece peek(net::Job& reader) override { return last_peeked_ = BodyWrapper::peek(reader); }

  void consume(std::size_t count) override {
    backlog_->add(last_peeked_.bytes.substr(0, count));
    last_peeked_.bytes.remove_prefix(count);
    BodyWrapper::consume(count);
    if (!last_peeked_.is_last() || !last_peeked_.bytes.empty()) return;
    backlog_->ended = true;
    if (const Headers* last = trailers()) backlog_->trailers = *last;
  }

 private:
  std::shared_ptr<Backlog> backlog_;
  Piece last_peeked_;
};

class Copy final : public Body {
 public:
  explicit Copy(std::shared_ptr<Backlog> backlog) : backlog_(std::move(backlog)) {}

  Piece peek(net::Job& reader) override {
    if (backlog_->copy == nullptr) return {{}, Piece::State::failed};
    backlog_->reader.set(reader);
    return {backlog_->bytes.view(), backlog_->ended ? Piece::State::last : Piece::State::more};
  }
  void consume(std::size_t count) override { backlog_->drop(count); }
  const Headers* trailers() override { return backlog_->trailers.empty() ? nullptr : &backlog_->trailers; }
  Failure failure() const override { return {Reason::client_closed, "the copy of the body is incomplete"}; }
  void release() override {
    backlog_->copy = nullptr;
    backlog_->drop(backlog_->bytes.size());
    delete this;
  }

 private:
  std::shared_ptr<Backlog> backlog_;
};

}  // namespace

void tee_request_body(Exchange& original, Exchange& copy) {
  const auto backlog = std::make_shared<Backlog>();
  backlog->copy = &copy;
  original.request.body = make_body<Original>(std::move(original.request.body), backlog);
  copy.request.body = make_body<Copy>(backlog);
}

}  // namespace tidegate::http
