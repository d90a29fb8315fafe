#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tidegate/http/caller.hpp"
#include "tidegate/http/message.hpp"
#include "tidegate/net/address.hpp"
#include "tidegate/net/socket.hpp"
#include "tidegate/net/task.hpp"
#include "tidegate/net/task_handle.hpp"
#include "tidegate/net/timer.hpp"

namespace tidegate::net {
struct PeerCertificate;
}

namespace tidegate::http {

class Exchange;

/// Turns a request into a response head. It always leaves one, if only a refusal.
class Handler {
 public:
  virtual ~Handler() = default;

  /// Once the exchange is stopped, this should end at once. If it does not, it is cancelled, and then
  /// abandoned.
  virtual Task<> handle(Exchange& exchange) = 0;

  /// Runs once for the handler that an exchange was started with, however the exchange ends.
  virtual void finished(Exchange& /*exchange*/) {}
};

/// Whoever starts an exchange. It is woken when the response head is ready.
class Requester : public net::Job {
 public:
  virtual void interim(const Response& /*response*/) {}
};

/// Who sent a request and what it asks for, beside its message. The views last as long as the exchange.
struct RequestInfo {
  /// The other end of the connection, or whom its PROXY header names.
  net::Ip peer;
  std::string_view peer_text;
  net::Ip client;
  std::string_view client_text;
  bool tls = false;
  /// Only its client can end the reply, so one that closes its sending side has left.
  bool has_endless_reply = false;
  std::string_view protocol;
  std::string_view listener;
  /// Where the client's connection keeps the upstream connections that are its alone.
  std::shared_ptr<void>* pinned_pools = nullptr;
  /// Null unless the listener has verified one.
  const net::PeerCertificate* certificate = nullptr;
  /// As they came, whatever is rewritten later.
  std::string_view host;
  std::string_view target;
  /// As routes see it.
  std::string_view path;

  Caller caller;
  std::uint64_t bytes_in = 0;
  std::uint64_t bytes_out = 0;
  /// The memory of bodies that filters have read whole, and of a compressor.
  std::size_t bytes_held_by_filters = 0;
  Time arrived;
};

struct EndExchange {
  void operator()(Exchange* exchange) const;
};

/// Dropping it stops the handler, if that still runs, and finishes the exchange.
using ExchangePtr = std::unique_ptr<Exchange, EndExchange>;

/// One request and its response, whatever the HTTP version. Exchanges are recycled within their worker.
class Exchange final : public net::Job {
 public:
  /// State that all who handle an exchange share, one of each type. It is reused, so `reset` must empty it.
  struct Attachment {
    virtual ~Attachment() = default;
    virtual void reset() = 0;
    /// Runs in place of `reset` if the handler was abandoned, whose frames may still refer to this.
    virtual void abandon() {}
    virtual std::size_t held_bytes(net::SocketBuffers /*sockets*/) const { return 0; }
    bool in_use = false;
  };

  /// What `wait` throws. It is no std::exception, so that a handler which catches those lets it pass.
  struct Stopped {};

  /// While it is the newest, the handler has that long to go on, or the exchange is stopped with a 500.
  class WaitLimit {
   public:
    /// Lifts the limit, for a wait that has timeouts of its own.
    explicit WaitLimit(Exchange& exchange) : WaitLimit(exchange, std::nullopt, {}) {}
    /// `who` names what is waiting, for the log.
    WaitLimit(Exchange& exchange, std::optional<Duration> span, std::string_view who);
    WaitLimit(const WaitLimit&) = delete;
    WaitLimit& operator=(const WaitLimit&) = delete;
    ~WaitLimit();

   private:
    Exchange& exchange_;
    std::pair<std::optional<Duration>, std::string_view> outer_;
  };

  static constexpr Duration default_idle_limit = 60s;

  static ExchangePtr create(Requester& requester);
  /// Frees those that this worker keeps for reuse.
  static void release_spare();

  // For the requester.

  /// Runs the handler until it first waits.
  void start(Handler& handler);
  bool answered() const { return stage_ == Stage::answered; }

  /// Tells the handler to give up. Whoever fails a request body calls this first.
  void stop(Reason reason, std::string_view detail = {});

  /// Records why the response was cut off.
  void cut(const Failure& cause);

  /// An estimate of the memory that ending it would free.
  std::size_t held_bytes(net::SocketBuffers sockets) const;

  // For handlers.

  bool stopped() const { return static_cast<bool>(stop_); }

  /// A gRPC client is refused with a 200, which would hide the refusal in the log and the metrics.
  int logged_status() const {
    return failure && response.status == 200 ? http::info(failure.reason).status : response.status;
  }

  /// Sleeps until the exchange is woken or the deadline comes. It may end early, so check in a loop. Once the
  /// exchange is stopped nothing would wake it, so it throws, and that ends the handler.
  Task<> wait(Time deadline = never) {
    if (stopped()) [[unlikely]]
      throw Stopped();
    if (resume_point_.is_waiting()) [[unlikely]]
      throw std::logic_error("two coroutines wait on one exchange");
    timer_.set(deadline);
    return resume_point_.wait();
  }

  /// Sleeps until then, unless the exchange is stopped.
  Task<> sleep_until(Time deadline);

  void interim(const Response& head) { requester_->interim(head); }

  /// Replaces the response, even a refusal.
  void reply(int status, std::string_view body = {}, std::string_view content_type = {}) {
    failure.reason = Reason::none;
    reply_borrowed(status, keep(body), keep(content_type));
  }
  /// The text must outlive the exchange.
  void reply_borrowed(int status, std::string_view body, std::string_view content_type);

  /// Replaces the response by one that names the reason. `status` overrides the reason's own.
  void refuse(Reason reason, std::string_view detail = {}, int status = 0);
  void refuse_as_stopped() { refuse(stop_.reason, stop_.detail); }
  /// For a catch block: a 500 that names `thrower`, unless the exchange was stopped.
  void refuse_for_exception(std::string_view thrower);

  /// The client's X-Request-Id, or a new one.
  std::string_view request_id();

  std::string_view keep(std::string_view text) const { return request.headers.text.keep(text); }

  /// Notes that bytes moved, in either direction.
  void touch() { last_activity = net::now(); }
  Time idle_deadline() const { return last_activity + idle_limit; }

  /// The owner's own T, made on first use and destroyed when the exchange ends.
  template <class T>
  T& state_of(const void* owner) {
    if (T* found = find_state<T>(owner)) return *found;
    const auto made = std::make_shared<T>();
    states_.push_back({owner, attachment_index<T>, made});
    return *made;
  }
  template <class T>
  T* find_state(const void* owner) const {
    for (const OwnedState& state : states_) {
      if (state.owner == owner && state.type == attachment_index<T>)
        return static_cast<T*>(state.value.get());
    }
    return nullptr;
  }

  template <class T>
  T& attach() {
    const std::size_t index = attachment_index<T>;
    if (index >= attachments_.size()) attachments_.resize(index + 1);
    if (!attachments_[index]) attachments_[index] = std::make_unique<T>();
    attachments_[index]->in_use = true;
    return static_cast<T&>(*attachments_[index]);
  }

  template <class T>
  T* attached() const {
    const std::size_t index = attachment_index<T>;
    return index < attachments_.size() && attachments_[index] && attachments_[index]->in_use
               ? static_cast<T*>(attachments_[index].get())
               : nullptr;
  }

 private:
  // The response may point at it, so it is destroyed later.
  TextBody text_body_;
  DetachableBody client_body_;

 public:
  Request request;
  Response response;
  RequestInfo info;
  /// The route's path parameters, as they stand in the path.
  Pairs params;
  /// Credentials that a filter took out of the headers. Keys can still read them, by name in lower case.
  Pairs stripped_credentials;
  /// Why the gateway answered, or why the response was cut off.
  Failure failure;
  Time last_activity;
  Duration idle_limit = default_idle_limit;

 private:
  friend EndExchange;
  struct Pool;
  struct OwnedState {
    const void* owner;
    std::size_t type;
    std::shared_ptr<void> value;
  };

  enum class Stage { idle, starting, handling, answered, retired };

  static std::size_t next_attachment_index();
  template <class T>
  static inline const std::size_t attachment_index = next_attachment_index();

  static Task<> drive(std::shared_ptr<Exchange> self);
  void run() override;
  void restart_wait_limit();
  void cancel_handler();
  void abandon_handler();
  void end();
  void recycle();
  void retire();

  Requester* requester_ = nullptr;
  Handler* handler_ = nullptr;
  Stage stage_ = Stage::idle;
  bool inside_start_ = false;
  bool cancelled_ = false;
  bool abandoned_ = false;
  /// The coroutine shares it, since an abandoned one may outlast the request, or be destroyed before it ends.
  std::shared_ptr<Exchange> self_;
  net::TaskHandle task_;
  Failure stop_;
  std::string_view request_id_;
  ResumePoint resume_point_;
  net::Timer timer_{*this};
  std::pair<std::optional<Duration>, std::string_view> wait_limit_;
  net::Timer wait_limit_timer_{*this};
  std::vector<std::unique_ptr<Attachment>> attachments_;
  // Last, since a state may refer to its filter, which an attachment keeps.
  std::vector<OwnedState> states_;
};

}  // namespace tidegate::http
