#include "tidegate/http1/body_reader.hpp"
#include "tidegate/http1/body_writer.hpp"
#include "tidegate/http1/head.hpp"
#include "tidegate/http1/http1.hpp"

namespace tidegate::http1 {

namespace {

using http::Piece;
using http::Reason;
using Read = net::Stream::Read;

class ClientConnection;

class ConnectionPool final : public http::Pool, net::IdleConnectionOwner {
 public:
  explicit ConnectionPool(http::Destination to)
      : IdleConnectionOwner(net::IdleKind::upstream_connections), destination(std::move(to)) {}
  ~ConnectionPool() override;

  http::CallPtr send(http::Exchange& exchange, const http::SendOptions& options) override;
  std::size_t close_idle(std::size_t most) override;

  const http::Destination destination;
  /// Newest first, so that the surplus grows old and closes.
  net::LinkedList<ClientConnection> idle;
  std::size_t idle_count = 0;
  net::LinkedList<ClientConnection> busy;
};

/// A connection to an endpoint, and the one call that it carries at a time.
class ClientConnection final : public http::Call, public net::Job, public net::Link<ClientConnection> {
 public:
  explicit ClientConnection(ConnectionPool& pool)
      : pool_(&pool), stream_(pool.destination.connect(*this, "")) {}

  void leave_pool() { pool_ = nullptr; }

  /// Whether an idle connection can still be used. With `make_sure`, it asks the kernel.
  bool is_usable(bool make_sure) {
    if (make_sure) stream_->assume_input();
    return !timer_.expired() && stream_->read() == Read::blocked;
  }

  void retire() {
    --pool_->idle_count;
    close();
  }

  void begin(http::Exchange& exchange, const http::SendOptions& options) {
    exchange_ = &exchange;
    response_ = options.response;
    answered_ = has_body_ = received_bytes_ = uploaded_ = ends_with_close_ = false;
    max_header_size_ = pool_->settings.max_header_size;
    body_bytes_sent_ = 0;
    write_request(stream_->out, exchange.request, pool_->destination.authority, options.body != nullptr);
    writer_.start(options.body, exchange.request.length ? BodyFraming::length : BodyFraming::chunks);
    timer_.set(connected_ ? never : net::now() + options.connect_timeout);
    connected_at_ = connected_ ? Time{} : never;
    if (!connected_) return;
    delivery_ = Delivery::sent;
    stream_->read_ahead();
    upload();
    if (stream_->write_failed()) wake();
  }

  /// Does not wait for the batch, during which the backend might close.
  void send_now() {
    if (connected_ && !failure_) stream_->flush();
  }

  void run() override {
    if (exchange_ == nullptr) {
      if (!is_usable(false)) retire();
      return;
    }
    if (failure_ || (!connected_ && !connect())) return;
    if (!uploaded_) upload();
    while (pending() && read_head()) {
    }
    if (stream_->has_input()) body_reader_.wake();
  }

  Piece peek(net::Job& reader) override {
    if (failure_) return {{}, Piece::State::failed};
    const Piece piece = reader_.peek(*stream_);
    if (piece.is_last() && ends_with_close_ && stream_->ended_abruptly()) {
      fail({Reason::upstream_reset, "TLS ended without close_notify, so the body may be cut short"});
      return {{}, Piece::State::failed};
    }
    if (piece.waiting()) body_reader_.set(reader);
    if (piece.failed()) {
      fail(reader_.malformed().empty()
               ? http::Failure{Reason::upstream_reset, stream_->error() + " inside the body"}
               : http::Failure{Reason::upstream_protocol, std::string(reader_.malformed())});
    }
    return piece;
  }

  void consume(std::size_t count) override { reader_.consume(*stream_, count); }
  std::size_t splice_into(net::Stream& sink) override {
    return failure_ ? 0 : reader_.splice(*stream_, sink);
  }
  const http::Headers* trailers() override { return reader_.trailers(); }

  std::size_t held_bytes(net::SocketBuffers sockets) const override {
    return sizeof *this + stream_->held_bytes(sockets);
  }

  void release() override {
    const bool reusable =
        answered_ && !failure_ && uploaded_ && reader_.done() && framing_.keep_alive && stream_->in.empty();
    if (!reusable || pool_ == nullptr || pool_->idle_count >= pool_->settings.max_idle ||
        stream_->peer_closed())
      return close();
    exchange_ = nullptr;
    reused_ = true;
    net::Link<ClientConnection>::unlink();
    pool_->idle.push_front(*this);
    ++pool_->idle_count;
    Duration limit = pool_->settings.idle_timeout;
    // Well before the backend's own timeout, so that its close never meets a request.
    if (const auto theirs = framing_.idle_timeout)
      limit = std::min(limit, std::max(*theirs - 1s, *theirs / 2));
    timer_.set_after(limit);
  }

 private:
  void close() {
    // Without close_notify, a backend takes the end of TLS for a fault, which is right for a call cut short.
    if (stream_->is_tls() && uploaded_ && answered_ && !failure_ && reader_.done()) stream_->end_output();
    delete this;
  }

  bool connect() {
    http::Failure failure;
    connected_ = http::finish_connecting(*stream_, timer_, failure);
    if (failure) fail(std::move(failure));
    if (!connected_) return false;
    connected_at_ = net::now();
    timer_.clear();
    delivery_ = Delivery::sent;
    return true;
  }

  // A failed write ends nothing: the backend may have answered before it closed, and that is still to be
  // read.
  void upload() {
    const BodyWriter::State state = writer_.pump(*stream_, *this, body_bytes_sent_);
    if (state == BodyWriter::State::body_failed)
      return fail({Reason::client_closed, "the request's body was cut off"});
    uploaded_ = state == BodyWriter::State::done;
    if (uploaded_ && upgraded_) stream_->end_output();
  }

  /// Returns whether there may be more to read.
  bool read_head() {
    received_bytes_ |= !stream_->in.empty();
    switch (scanner_.scan(stream_->in.view(), max_header_size_)) {
      case HeadScanner::State::complete:
        return take_head();
      case HeadScanner::State::bare_line_feed:
        return fail_protocol("a line ends without CR");
      case HeadScanner::State::too_large:
        return fail_protocol("the head is over max_header_size");
      case HeadScanner::State::incomplete:
        break;
    }
    if (!std::string_view("HTTP/").starts_with(stream_->in.view().substr(0, 5)))
      return fail_protocol("not an HTTP/1 reply");
    const Read result = stream_->read();
    if (result == Read::some || result == Read::blocked) return result == Read::some;
    if (reused_ && !received_bytes_) delivery_ = Delivery::stale;
    // Under TLS 1.3, a refused client certificate shows only here.
    fail({stream_->tls_failed() && !reused_ ? Reason::upstream_tls : Reason::upstream_reset,
          stream_->error()});
    return false;
  }

  bool take_head() {
    http::Response& response = *response_;
    const http::Request& request = exchange_->request;
    response.clear();
    const std::size_t size = scanner_.take();
    const std::string_view error = parse_response(stream_->in.view().substr(0, size), response, framing_);
    stream_->in.consume(size);
    if (!error.empty()) return fail_protocol(error);
    exchange_->touch();
    if (response.status == 101) {
      if (request.tunnel == nullptr || !http::lists_token(framing_.upgrade, request.upgrade))
        return fail_protocol("an upgrade that was not asked for");
      upgrade(*request.tunnel);
    } else if (response.status < 200) {
      exchange_->interim(response);
      response.clear();
      wake_next_turn();
      return false;
    } else if (http::is_bodiless(response.status) || request.method == "HEAD") {
      reader_.start(BodyFraming::length);
    } else {
      reader_.start(framing_.chunked  ? BodyFraming::chunks
                    : response.length ? BodyFraming::length
                                      : BodyFraming::close,
                    response.length.value_or(0));
      ends_with_close_ = !framing_.chunked && !response.length;
      framing_.keep_alive &= !ends_with_close_;
    }
    answered_ = true;
    has_body_ = !reader_.done();
    exchange_->wake();
    return false;
  }

  void upgrade(http::Body& tunnel) {
    upgraded_ = true;
    uploaded_ = framing_.keep_alive = false;
    response_->length.reset();
    reader_.start(BodyFraming::close);
    writer_.start(&tunnel, BodyFraming::close);
    wake();
  }

  bool fail_protocol(std::string_view how) {
    fail({Reason::upstream_protocol, std::string(how)});
    return false;
  }

  void fail(http::Failure failure) {
    failure_ = std::move(failure);
    exchange_->wake();
    body_reader_.wake();
  }

  ConnectionPool* pool_;
  std::unique_ptr<net::Stream> stream_;
  http::Exchange* exchange_ = nullptr;
  http::Response* response_ = nullptr;
  net::Timer timer_{*this};
  net::Waiter body_reader_;
  BodyReader reader_;
  BodyWriter writer_;
  Framing framing_;
  HeadScanner scanner_;
  std::uint64_t max_header_size_ = 0;
  std::uint64_t body_bytes_sent_ = 0;
  bool connected_ = false;
  bool reused_ = false;
  bool received_bytes_ = false;
  bool uploaded_ = false;
  bool upgraded_ = false;
  bool ends_with_close_ = false;
};

ConnectionPool::~ConnectionPool() {
  idle.clear_and_dispose(std::default_delete<ClientConnection>());
  for (ClientConnection& connection : busy) connection.leave_pool();
}

std::size_t ConnectionPool::close_idle(std::size_t most) {
  const std::size_t count = std::min(most, idle_count);
  for (std::size_t i = 0; i < count; ++i) idle.back().retire();
  return count;
}

http::CallPtr ConnectionPool::send(http::Exchange& exchange, const http::SendOptions& options) {
  // What cannot be sent twice is worth a system call to find a close that is not yet reported.
  const bool make_sure = options.body != nullptr || !exchange.request.is_idempotent();
  while (!options.fresh && !idle.empty() && !idle.front().is_usable(make_sure)) idle.front().retire();
  ClientConnection* connection = nullptr;
  if (options.fresh || idle.empty()) {
    connection = new ClientConnection(*this);
  } else {
    connection = &idle.front();
    idle.pop_front();
    --idle_count;
  }
  http::CallPtr call(connection);
  busy.push_back(*connection);
  connection->begin(exchange, options);
  if (make_sure) connection->send_now();
  return call;
}

}  // namespace

std::unique_ptr<http::Pool> make_pool(http::Destination destination) {
  return std::make_unique<ConnectionPool>(std::move(destination));
}

}  // namespace tidegate::http1
