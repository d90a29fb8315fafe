#include "tidegate/upstream/thread_pool_call.hpp"

#include <list>

#include "body_pipe.hpp"
#include "tidegate/net/event.hpp"

namespace tidegate::upstream {

namespace {

/// What a ThreadPoolCall, on the client's worker, shares with its RemoteCall, on the thread pool.
struct SharedCall {
  static constexpr std::size_t max_interims = 16;

  /// These wake the ThreadPoolCall and the RemoteCall.
  net::Event caller;
  net::Event remote;
  http::Request request;
  BodyPipe upload{[this] { caller.notify(); }, [this] { remote.notify(); }, false};
  BodyPipe download{[this] { remote.notify(); }, [this] { caller.notify(); }, true};
  std::atomic<bool> released = false;

  std::mutex mutex;
  std::list<http::Response> interims;

  /// The rest is written once, before this is set.
  std::atomic<bool> decided = false;
  http::Response response;
  bool has_body = false;
  http::Failure failure;
  Time connected_at;
  http::Call::Delivery delivery = http::Call::Delivery::sent;
};

/// Makes the real call. It deletes itself when that is over.
class RemoteCall final : public http::Requester, http::Handler {
 public:
  RemoteCall(std::shared_ptr<SharedCall> shared, http::Pool& pool, http::SendOptions options, bool tunnels)
      : shared_(std::move(shared)) {
    exchange_->request.copy_head(shared_->request);
    if (tunnels) exchange_->request.tunnel = &shared_->upload;
    if (options.body != nullptr) options.body = &shared_->upload;
    options.response = &exchange_->response;
    call_ = pool.send(*exchange_, options);
    exchange_->start(*this);
    wake();
  }

  ~RemoteCall() override {
    exchange_->stop(http::Reason::client_closed);
    call_.reset();
    exchange_.reset();
    shared_->upload.forget_reader();
  }

  void run() override {
    shared_->upload.wake_reader();
    if (shared_->released || (exchange_->answered() && relay())) delete this;
  }

  void interim(const http::Response& response) override {
    const std::lock_guard lock(shared_->mutex);
    if (shared_->interims.size() < SharedCall::max_interims)
      shared_->interims.emplace_back().copy_head(response);
    shared_->caller.notify();
  }

 private:
  Task<> handle(http::Exchange& exchange) override {
    while (!exchange.stopped() && call_->pending()) co_await exchange.wait();
  }

  /// Returns whether the call is over.
  bool relay() {
    const bool has_body = call_->answered() && call_->has_body();
    const bool over = !has_body || shared_->download.fill(*call_, *this);
    if (shared_->decided) return over;
    if (call_->answered()) {
      shared_->response.copy_head(exchange_->response);
    } else {
      shared_->failure = call_->failure();
    }
    shared_->has_body = has_body;
    shared_->delivery = call_->delivery();
    shared_->connected_at = call_->connected_at();
    shared_->decided = true;
    shared_->caller.notify();
    return over;
  }

  std::shared_ptr<SharedCall> shared_;
  const net::Event::Subscription subscription_{shared_->remote, *this};
  http::ExchangePtr exchange_ = http::Exchange::create(*this);
  http::CallPtr call_;
};

/// One endpoint's connections on each of a pool's threads.
struct RemotePools {
  RemotePools(std::shared_ptr<ThreadPool> pool, PoolMaker maker, ThreadAffinity affinity)
      : threads(std::move(pool)), make(std::move(maker)) {
    if (affinity == ThreadAffinity::one_thread) only_thread = next_thread();
    for (std::size_t i = 0; i < threads->workers.size(); ++i)
      slots.push_back(new std::unique_ptr<http::Pool>);
  }
  ~RemotePools() {
    for (std::size_t i = 0; i < slots.size(); ++i)
      threads->workers[i]->post([slot = slots[i]] { delete slot; });
  }

  std::size_t next_thread() const {
    return only_thread ? *only_thread
                       : threads->turn.fetch_add(1, std::memory_order_relaxed) % threads->workers.size();
  }

  std::shared_ptr<ThreadPool> threads;
  PoolMaker make;
  std::optional<std::size_t> only_thread;
  /// Each is used, and deleted, only by its own thread.
  std::vector<std::unique_ptr<http::Pool>*> slots;
};

class ThreadPoolCall final : public http::Call, net::Job {
 public:
  ThreadPoolCall(std::shared_ptr<RemotePools> pools, const http::PoolSettings& settings,
                 http::Exchange& exchange, const http::SendOptions& options)
      : pools_(std::move(pools)),
        exchange_(exchange),
        response_(*options.response),
        source_(options.body != nullptr ? options.body : exchange.request.tunnel) {
    // Until the RemoteCall reports otherwise, the request may have been sent.
    delivery_ = Delivery::sent;
    const std::size_t index = pools_->next_thread();

    shared_->request.copy_head(exchange.request);
    pools_->threads->workers[index]->post([shared = shared_, remote = pools_, index, settings, options,
                                           tunnels = exchange.request.tunnel != nullptr] {
      std::unique_ptr<http::Pool>& pool = *remote->slots[index];
      if (!pool) pool = remote->make();
      pool->settings = settings;
      new RemoteCall(shared, *pool, options, tunnels);
    });
  }

  // The connection is another thread's. It and a pipe have a block each, once a body is under way.
  std::size_t held_bytes(net::SocketBuffers /*sockets*/) const override {
    return source_ != nullptr || has_body_ ? 2 * Buffer::large_block : Buffer::small_block;
  }

  void run() override {
    if (source_ != nullptr && shared_->upload.fill(*source_, *this)) source_ = nullptr;
    if (pending()) take_head();
    shared_->download.wake_reader();
  }

  http::Piece peek(net::Job& reader) override {
    const http::Piece piece = shared_->download.peek(reader);
    if (piece.failed()) failure_ = shared_->download.failure();
    over_ |= piece.state != http::Piece::State::more;
    return piece;
  }
  void consume(std::size_t count) override { shared_->download.consume(count); }
  const http::Headers* trailers() override { return shared_->download.trailers(); }

  void release() override {
    shared_->download.forget_reader();
    shared_->released = true;
    if (!over_) shared_->remote.notify();
    delete this;
  }

 private:
  void take_head() {
    const bool decided = shared_->decided;
    std::list<http::Response> interims;
    {
      const std::lock_guard lock(shared_->mutex);
      interims.swap(shared_->interims);
    }
    for (const http::Response& interim : interims) exchange_.interim(interim);
    if (!decided) return;
    failure_ = shared_->failure;
    delivery_ = shared_->delivery;
    connected_at_ = shared_->connected_at;
    has_body_ = shared_->has_body;
    over_ = !has_body_;
    answered_ = !failure_;
    if (answered_) response_.take_head(shared_->response);
    exchange_.touch();
    exchange_.wake();
  }

  std::shared_ptr<RemotePools> pools_;
  std::shared_ptr<SharedCall> shared_ = std::make_shared<SharedCall>();
  const net::Event::Subscription subscription_{shared_->caller, *this};
  http::Exchange& exchange_;
  http::Response& response_;
  http::Body* source_;
  bool over_ = false;
};

class ThreadPoolProxy final : public http::Pool {
 public:
  explicit ThreadPoolProxy(std::shared_ptr<RemotePools> pools) : pools_(std::move(pools)) {}

  http::CallPtr send(http::Exchange& exchange, const http::SendOptions& options) override {
    return http::CallPtr(new ThreadPoolCall(pools_, settings, exchange, options));
  }

 private:
  std::shared_ptr<RemotePools> pools_;
};

}  // namespace

std::shared_ptr<ThreadPool> ThreadPool::start(const std::string& name, std::size_t size) {
  const auto retire = [owner = net::Worker::current().mailbox()](ThreadPool* pool) {
    if (!owner->post([pool] { delete pool; })) delete pool;
  };
  std::shared_ptr<ThreadPool> pool(new ThreadPool, retire);
  for (std::size_t i = 0; i < size; ++i) pool->workers.push_back(std::make_unique<net::Worker>("bh-" + name));
  return pool;
}

PoolMaker pools_on_threads(std::shared_ptr<ThreadPool> threads, PoolMaker make_remote_pool,
                           ThreadAffinity affinity) {
  return [pools = std::make_shared<RemotePools>(std::move(threads), std::move(make_remote_pool), affinity)] {
    return std::make_unique<ThreadPoolProxy>(pools);
  };
}

}  // namespace tidegate::upstream
