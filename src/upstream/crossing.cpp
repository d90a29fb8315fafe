#include "tidegate/upstream/crossing.hpp"

#include <list>

#include "pipe.hpp"

namespace tidegate::upstream {

namespace {

/// What the two halves of a call share. The near half is on the client's worker, the far one on the pool.
struct Bridge : std::enable_shared_from_this<Bridge> {
  struct Side {
    std::shared_ptr<net::Mailbox> mailbox;
    /// Only that side's thread touches it.
    net::Job* job = nullptr;
    std::atomic<bool> rung = false;
  };

  static constexpr std::size_t max_interims = 16;

  void ring(Side& side) {
    if (side.rung.exchange(true)) return;
    side.mailbox->post([keep = shared_from_this(), &side] {
      side.rung = false;
      if (side.job != nullptr) side.job->wake();
    });
  }

  Side near;
  Side far;
  http::Request request;
  Pipe upload{[this] { ring(near); }, [this] { ring(far); }, false};
  Pipe download{[this] { ring(far); }, [this] { ring(near); }, true};
  std::atomic<bool> released = false;

  std::mutex mutex;
  std::list<http::Response> interims;

  /// The rest is written once, before this is set.
  std::atomic<bool> decided = false;
  http::Response response;
  bool has_body = false;
  http::Failure failure;
  http::Call::Delivery delivery = http::Call::Delivery::sent;
};

/// Makes the real call. It deletes itself when that is over.
class FarCall final : public http::Requester, http::Handler {
 public:
  FarCall(std::shared_ptr<Bridge> bridge, http::Pool& pool, http::Sending sending, bool tunnels)
      : bridge_(std::move(bridge)) {
    bridge_->far.job = this;
    exchange_->request.copy_head(bridge_->request);
    if (tunnels) exchange_->request.tunnel = &bridge_->upload;
    if (sending.body != nullptr) sending.body = &bridge_->upload;
    call_ = pool.send(*exchange_, sending);
    exchange_->start(*this);
    wake();
  }

  ~FarCall() override {
    bridge_->far.job = nullptr;
    exchange_->stop(http::Reason::client_closed);
    call_.reset();
    exchange_.reset();
    bridge_->upload.forget_reader();
  }

  void run() override {
    bridge_->upload.wake_reader();
    if (bridge_->released || (exchange_->answered() && relay())) delete this;
  }

  void interim(const http::Response& response) override {
    const std::lock_guard lock(bridge_->mutex);
    if (bridge_->interims.size() < Bridge::max_interims) bridge_->interims.emplace_back().copy_head(response);
    bridge_->ring(bridge_->near);
  }

 private:
  Task<> handle(http::Exchange& exchange) override {
    while (!exchange.stopped() && call_->pending()) co_await exchange.wait();
  }

  /// Returns whether the call is over.
  bool relay() {
    const bool has_body = call_->answered() && call_->has_body();
    const bool over = !has_body || bridge_->download.fill(*call_, *this);
    if (bridge_->decided) return over;
    if (call_->answered()) {
      bridge_->response.copy_head(exchange_->response);
    } else {
      bridge_->failure = call_->failure();
    }
    bridge_->has_body = has_body;
    bridge_->delivery = call_->delivery();
    bridge_->decided = true;
    bridge_->ring(bridge_->near);
    return over;
  }

  std::shared_ptr<Bridge> bridge_;
  http::ExchangePtr exchange_ = http::Exchange::create(*this);
  http::CallPtr call_;
};

/// One endpoint's connections on each of a pool's threads.
struct FarPools {
  FarPools(std::shared_ptr<ThreadPool> pool, PoolMaker maker, Spread spread)
      : threads(std::move(pool)), make(std::move(maker)) {
    if (spread == Spread::one_thread) only_thread = next_thread();
    for (std::size_t i = 0; i < threads->workers.size(); ++i)
      slots.push_back(new std::unique_ptr<http::Pool>);
  }
  ~FarPools() {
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

class NearCall final : public http::Call, net::Job {
 public:
  NearCall(std::shared_ptr<FarPools> pools, const http::PoolSettings& settings, http::Exchange& exchange,
           const http::Sending& sending)
      : pools_(std::move(pools)),
        exchange_(exchange),
        source_(sending.body != nullptr ? sending.body : exchange.request.tunnel) {
    // Until the far half says otherwise, it may have been.
    delivery_ = Delivery::sent;
    const std::size_t index = pools_->next_thread();
    bridge_->near.mailbox = net::Worker::current().mailbox();
    bridge_->near.job = this;
    bridge_->far.mailbox = pools_->threads->workers[index]->mailbox();
    bridge_->request.copy_head(exchange.request);
    bridge_->far.mailbox->post([bridge = bridge_, far = pools_, index, settings, sending,
                                tunnels = exchange.request.tunnel != nullptr] {
      std::unique_ptr<http::Pool>& pool = *far->slots[index];
      if (!pool) pool = far->make();
      pool->settings = settings;
      new FarCall(bridge, *pool, sending, tunnels);
    });
  }

  void run() override {
    if (source_ != nullptr && bridge_->upload.fill(*source_, *this)) source_ = nullptr;
    if (pending()) take_head();
    bridge_->download.wake_reader();
  }

  http::Piece peek(net::Job& reader) override {
    const http::Piece piece = bridge_->download.peek(reader);
    if (piece.failed()) failure_ = bridge_->download.failure();
    over_ |= piece.state != http::Piece::State::more;
    return piece;
  }
  void consume(std::size_t count) override { bridge_->download.consume(count); }
  const http::Headers* trailers() override { return bridge_->download.trailers(); }

  void release() override {
    bridge_->near.job = nullptr;
    bridge_->download.forget_reader();
    bridge_->released = true;
    if (!over_) bridge_->ring(bridge_->far);
    delete this;
  }

 private:
  void take_head() {
    const bool decided = bridge_->decided;
    std::list<http::Response> interims;
    {
      const std::lock_guard lock(bridge_->mutex);
      interims.swap(bridge_->interims);
    }
    for (const http::Response& interim : interims) exchange_.interim(interim);
    if (!decided) return;
    failure_ = bridge_->failure;
    delivery_ = bridge_->delivery;
    has_body_ = bridge_->has_body;
    over_ = !has_body_;
    answered_ = !failure_;
    if (answered_) exchange_.response.copy_head(bridge_->response);
    exchange_.touch();
    exchange_.wake();
  }

  std::shared_ptr<FarPools> pools_;
  std::shared_ptr<Bridge> bridge_ = std::make_shared<Bridge>();
  http::Exchange& exchange_;
  http::Body* source_;
  bool over_ = false;
};

class CrossingPool final : public http::Pool {
 public:
  explicit CrossingPool(std::shared_ptr<FarPools> pools) : pools_(std::move(pools)) {}

  http::CallPtr send(http::Exchange& exchange, const http::Sending& sending) override {
    return http::CallPtr(new NearCall(pools_, settings, exchange, sending));
  }

 private:
  std::shared_ptr<FarPools> pools_;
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

PoolMaker crossing_pools(std::shared_ptr<ThreadPool> threads, PoolMaker make_far_pool, Spread spread) {
  return [pools = std::make_shared<FarPools>(std::move(threads), std::move(make_far_pool), spread)] {
    return std::make_unique<CrossingPool>(pools);
  };
}

}  // namespace tidegate::upstream
