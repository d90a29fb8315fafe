#include "tidegate/http/server.hpp"

namespace tidegate::http {

namespace {

/// Flushes the last reply, and drops what the peer sends until it closes.
class Lingering final : public Connection {
 public:
  explicit Lingering(Parts parts) : Connection(std::move(parts)) { timer_.set_after(linger_timeout); }

  void run() override {
    if (!ended_ && stream_->flush()) {
      stream_->end_output();
      ended_ = true;
    }
    stream_->in.clear();
    const net::Stream::Read result = stream_->read(Buffer::large_block);
    stream_->in.clear();
    if (result == net::Stream::Read::some) {
      timer_.set(std::min(net::now() + linger_timeout, deadline_));
      wake_next_turn();
    }
    const bool is_over = timer_.expired() || (result == net::Stream::Read::ended && ended_);
    if (result == net::Stream::Read::failed || (is_over && !awaits_slow_reader())) delete this;
  }

  bool is_closing() const override { return !stream_->has_unsent(); }

  Footprint footprint(net::SocketBuffers sockets) const override {
    return {sizeof *this + stream_->held_bytes(sockets), deadline_ - linger_limit};
  }

 private:
  bool awaits_slow_reader() {
    if (!must_keep_unsent()) return false;
    const Time last_progress = std::max(stream_->last_drained(), deadline_ - linger_limit);
    const bool has_stalled = net::now() - last_progress >= Exchange::default_idle_limit;
    has_stalled ? stream_->abort() : timer_.set_after(1s);
    return !has_stalled;
  }

  net::Timer timer_{*this};
  Time deadline_ = net::now() + linger_limit;
  bool ended_ = false;
};

}  // namespace

void Server::drain(Time deadline) {
  drain_deadline = deadline;
  draining = true;
  for (Connection& connection : connections) connection.wake();
}

void Server::close_all() {
  connections.clear_and_dispose(std::default_delete<Connection>());
}

std::size_t Server::close_idle(std::size_t most) {
  std::size_t closed = 0;
  for (auto next = connections.begin(); next != connections.end() && closed < most;)
    closed += (next++)->close_if_idle() ? 1 : 0;
  return closed;
}

void Server::enforce(std::shared_ptr<const net::RevocationLists> lists) {
  revocations = std::move(lists);
  if (revocations)
    connections.remove_and_dispose_if(std::mem_fn(&Connection::is_revoked),
                                      std::default_delete<Connection>());
}

Connection::Connection(Parts parts)
    : server_(std::move(parts.server)),
      stream_(std::move(parts.stream)),
      peer_(parts.peer),
      proxied_tls_(parts.proxied_tls) {
  server_->connections.push_back(*this);
  server_->open->add();
  if (!stream_) return;
  stream_->set_owner(*this);
  wake();
}

Connection::~Connection() {
  // After a fault of TLS the socket is alive, and a plain close would leave it what is unsent.
  if (server_->keeps_unsent && stream_ && stream_->broken()) stream_->abort();
  net::Link<Connection>::unlink();
  server_->open->remove();
}

void Connection::shed() {
  // After a plain close, the kernel would keep what is unsent.
  stream_->abort();
  delete this;
}

bool Connection::is_revoked() const {
  const net::PeerCertificate* certificate = stream_ ? stream_->client_certificate() : nullptr;
  return certificate != nullptr && server_->revocations && server_->revocations->revoke(*certificate);
}

ExchangePtr Connection::new_exchange(Requester& requester) const {
  if (peer_text_.empty()) peer_text_ = peer_.text();
  ExchangePtr exchange = Exchange::create(requester);
  RequestInfo& info = exchange->info;
  info.client = info.peer = peer_;
  info.client_text = info.peer_text = peer_text_;
  info.tls = stream_->is_tls() || proxied_tls_;
  info.pinned_pools = &pinned_pools_;
  info.certificate = stream_->client_certificate();
  return exchange;
}

void Connection::extend_idle_for_slow_reader(Exchange& exchange) const {
  if (exchange.idle_deadline() <= net::now() && stream_->congested())
    exchange.last_activity = std::max(exchange.last_activity, stream_->last_drained());
}

void Connection::linger() {
  new Lingering(hand_over());
  delete this;
}

}  // namespace tidegate::http
