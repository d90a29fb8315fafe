#include <algorithm>

#include <fmt/format.h>

#include "channel.hpp"
#include "tidegate/http2/http2.hpp"

namespace tidegate::http2 {

namespace {

using http::Piece;
using http::Reason;

class ClientConnection;

class ConnectionPool final : public http::Pool, net::IdleConnectionOwner {
 public:
  explicit ConnectionPool(http::Destination to)
      : IdleConnectionOwner(net::IdleKind::upstream_connections), destination(std::move(to)) {}
  ~ConnectionPool() override;

  http::CallPtr send(http::Exchange& exchange, const http::SendOptions& options) override;
  std::size_t close_idle(std::size_t most) override;
  ClientConnection& with_room(const http::SendOptions& options);

  const http::Destination destination;
  /// Those that take new calls.
  net::LinkedList<ClientConnection> connections;
  /// What the endpoint last allowed, and a new connection is expected to.
  std::uint32_t stream_limit = 100;
};

/// A connection to an endpoint, which calls share. It deletes itself when it has closed.
class ClientConnection final : public net::Job, public net::Link<ClientConnection>, Session::Owner {
 public:
  ClientConnection(ConnectionPool& pool, Duration connect_timeout)
      : session(Session::Role::client, *this, pool.settings.max_header_size),
        scheme(pool.destination.tls ? "https" : "http"),
        authority(pool.destination.authority),
        pool_(pool),
        stream_(pool.destination.connect(*this, "h2")) {
    timer_.set_after(connect_timeout);
  }

  void run() override;

  bool has_room() {
    return !stream_->peer_closed() && nghttp2_session_check_request_allowed(session.get()) != 0 &&
           calls < session.stream_limit().value_or(pool_.stream_limit);
  }

  bool is_connected() const { return connected_; }

  /// Takes no more calls, and closes after the last.
  void retire() {
    net::Link<ClientConnection>::unlink();
    wake();
  }

  void close_in_order();

  Session session;
  const std::string_view scheme;
  const std::string authority;
  std::uint32_t calls = 0;

 private:
  net::Job& job() override { return *this; }
  bool connect();
  void start_waiting_calls();
  void close(const http::Failure& failure);

  /// Only for as long as the connection is in its list.
  ConnectionPool& pool_;
  std::unique_ptr<net::Stream> stream_;
  net::Timer timer_{*this};
  bool connected_ = false;
  bool knows_limit_ = false;
};

class ClientChannel final : public http::Call, public Channel, public net::Job {
 public:
  ClientChannel(ClientConnection& connection, http::Exchange& exchange, const http::SendOptions& options)
      : Channel(connection.session), connection_(&connection), exchange_(exchange), options_(options) {
    join();
  }

  bool is_waiting() const { return id_ == 0; }
  void note_connected() { connected_at_ = net::now(); }

  void move_within(ConnectionPool& pool) {
    connection_ = &pool.with_room(options_);
    attach(connection_->session);
    join();
  }

  void leave() {
    if (session_ != nullptr) --connection_->calls;
    detach();
  }

  void submit() {
    const http::Request& request = exchange_.request;
    HeaderList list;
    list.add(":method", request.method);
    list.add(":scheme", connection_->scheme);
    list.add(":authority", request.host.empty() ? connection_->authority : request.host);
    list.add(":path", request.target);
    list.add(waiting_headers_ ? *waiting_headers_ : request.headers);
    if (request.accepts_trailers) list.add("te", "trailers");
    options_.response->clear();
    id_ = nghttp2_submit_request(session_->get(), nullptr, list.data(), list.size(), provide(options_.body),
                                 static_cast<Channel*>(this));
    session_->schedule_send();
    if (id_ < 0) fail({Reason::upstream_reset, nghttp2_strerror(id_)});
  }

  void run() override { resume_outgoing(); }
  std::size_t held_bytes(net::SocketBuffers /*sockets*/) const override { return buffered_bytes(); }

  void frame_sent(const nghttp2_frame& frame) override {
    if (frame.hd.type == NGHTTP2_RST_STREAM)
      broke_protocol_ = frame.rst_stream.error_code != NGHTTP2_INTERNAL_ERROR;
    if (frame.hd.type != NGHTTP2_HEADERS || delivery_ != Delivery::unsent) return;
    delivery_ = Delivery::sent;
    reads_when_sent_ = session_->reads();
  }

  void closed(std::uint32_t error_code) override {
    if (error_code == NGHTTP2_REFUSED_STREAM && !answered_) delivery_ = Delivery::refused;
    leave();
    // This is how a gRPC server ends a call whose deadline has passed.
    if (!ended_ && error_code == NGHTTP2_CANCEL && exchange_.request.has_grpc_deadline())
      fail({Reason::upstream_timeout, "the client's grpc-timeout passed"});
    if (!ended_)
      fail({broke_protocol_ ? Reason::upstream_protocol : Reason::upstream_reset,
            fmt::format("the stream ended with {}", nghttp2_http2_strerror(error_code))});
  }

  void connection_lost(const http::Failure& failure) {
    if (reads_when_sent_ > 0 && nothing_read_since_sent()) delivery_ = Delivery::stale;
    leave();
    if (!ended_) fail(failure);
  }

  Piece peek(net::Job& reader) override {
    const Piece piece = peek_incoming(reader);
    // Its last byte would make the body look whole in HTTP/1.1, so it waits for the end of the stream.
    const bool held = !ended_ && unread_ == piece.bytes.size();
    if (failure_ && (held || piece.bytes.empty() || piece.is_last())) return {{}, Piece::State::failed};
    if (held) await_incoming(reader);
    return held ? Piece{} : piece;
  }

  void consume(std::size_t count) override {
    if (unread_) *unread_ -= count;
    consume_incoming(count);
  }
  const http::Headers* trailers() override { return trailers_.get(); }

  void release() override {
    // A connection that has received nothing for this long may be dead, and must not swallow further calls.
    if (session_ != nullptr && (nothing_read_since_sent() || is_waiting()) && net::now() - began_ >= 1s)
      connection_->retire();
    reset(NGHTTP2_CANCEL);
    leave();
    delete this;
  }

 private:
  bool nothing_read_since_sent() const {
    return delivery_ == Delivery::sent && session_->reads() == reads_when_sent_;
  }

  // A stream past the endpoint's limit would be refused, so all but one wait until its SETTINGS arrive.
  void join() {
    if (!connection_->is_connected()) connected_at_ = never;
    if (++connection_->calls == 1 || session_->stream_limit()) return submit();
    if (!waiting_headers_) waiting_headers_ = std::make_unique<http::Headers>(exchange_.request.headers);
  }

  http::Headers& head() override { return options_.response->headers; }
  net::Job& job() override { return *this; }
  void pseudo_header(std::string_view /*name*/, std::string_view value) override {
    options_.response->status = parse_number<int>(value).value_or(0);
  }

  bool head_arrived() override {
    http::Response& response = *options_.response;
    exchange_.touch();
    if (oversized_) fail({Reason::upstream_protocol, "the head is over max_header_size"});
    if (response.status < 100) fail({Reason::upstream_protocol, "a status under 100"});
    if (failure_) return true;
    response.headers.remove_any(http::hop_by_hop);
    if (response.status < 200) {
      exchange_.interim(response);
      response.clear();
      return false;
    }
    has_body_ = !ended_ && !http::is_bodiless(response.status) && exchange_.request.method != "HEAD";
    unread_ = response.length = take_length(response.headers, has_body_);
    answered_ = true;
    exchange_.wake();
    return true;
  }

  void trailers_too_large() override {
    fail({Reason::upstream_protocol, "the trailers are over max_header_size"});
  }
  void outgoing_failed() override { fail({Reason::client_closed, "the request's body was cut off"}); }

  void fail(http::Failure failure) {
    if (failure_) return;
    failure_ = std::move(failure);
    exchange_.wake();
    wake_reader();
  }

  /// Only for as long as there is a session.
  ClientConnection* connection_;
  /// A copy, since a hedge changes the trace headers while this call waits.
  std::unique_ptr<http::Headers> waiting_headers_;
  http::Exchange& exchange_;
  const http::SendOptions options_;
  Time began_ = net::now();
  std::uint64_t reads_when_sent_ = 0;
  /// Of the length that the head announced.
  std::optional<std::uint64_t> unread_;
  bool broke_protocol_ = false;
};

void ClientConnection::run() {
  const bool pooled = net::Link<ClientConnection>::is_linked();
  if (calls == 0 && !pooled && !connected_) return close({});
  if (!connected_ && !connect()) return;
  const bool received = session.receive(*stream_);
  if (received && !knows_limit_ && session.stream_limit()) start_waiting_calls();
  if (!received || !session.send(*stream_) || session.finished()) {
    if (!session.violation().empty()) return close({Reason::upstream_protocol, session.violation()});
    return close(
        {stream_->tls_failed() && session.reads() == 0 ? Reason::upstream_tls : Reason::upstream_reset,
         stream_->error()});
  }
  if (calls > 0) return timer_.clear();
  if (pooled && pool_.settings.max_idle > 0 && !timer_.expired()) {
    if (!timer_.is_set()) timer_.set_after(pool_.settings.idle_timeout);
    return;
  }
  close_in_order();
}

void ClientConnection::start_waiting_calls() {
  knows_limit_ = true;
  const bool pooled = net::Link<ClientConnection>::is_linked();
  const std::uint32_t limit = session.stream_limit().value();
  if (pooled) pool_.stream_limit = limit;
  std::vector<ClientChannel*> surplus;
  std::uint32_t started = 0;
  for (Channel& channel : session.channels) {
    auto& call = static_cast<ClientChannel&>(channel);
    // Without a pool to move them to, nghttp2 queues them.
    const bool fits = ++started <= limit || !pooled;
    if (call.is_waiting()) fits ? call.submit() : surplus.push_back(&call);
  }
  for (ClientChannel* call : surplus) call->leave();
  for (ClientChannel* call : surplus) call->move_within(pool_);
}

void ClientConnection::close_in_order() {
  nghttp2_session_terminate_session(session.get(), NGHTTP2_NO_ERROR);
  session.send(*stream_);
  stream_->end_output();
  close({});
}

bool ClientConnection::connect() {
  http::Failure failure;
  connected_ = http::finish_connecting(*stream_, timer_, failure);
  if (connected_ && stream_->is_tls() && stream_->protocol() != "h2")
    failure = {Reason::upstream_protocol, "the endpoint does not offer HTTP/2"};
  if (failure) {
    close(failure);
    return false;
  }
  if (!connected_) return false;
  timer_.clear();
  for (Channel& channel : session.channels) static_cast<ClientChannel&>(channel).note_connected();

  // Calls that are still unsent when a peer's first bytes prove wrong would pass for refused ones.
  session.send(*stream_);
  return true;
}

void ClientConnection::close(const http::Failure& failure) {
  while (!session.channels.empty())
    static_cast<ClientChannel&>(session.channels.front()).connection_lost(failure);
  delete this;
}

ConnectionPool::~ConnectionPool() {
  while (!connections.empty()) connections.front().retire();
}

std::size_t ConnectionPool::close_idle(std::size_t most) {
  std::size_t closed = 0;
  for (auto next = connections.begin(); next != connections.end() && closed < most;) {
    ClientConnection& connection = *next++;
    if (connection.calls > 0 || connection.session.reads() == 0) continue;
    connection.close_in_order();
    ++closed;
  }
  return closed;
}

ClientConnection& ConnectionPool::with_room(const http::SendOptions& options) {
  auto found = std::find_if(connections.begin(), connections.end(), [&](ClientConnection& connection) {
    return connection.has_room() && (!options.fresh || connection.session.reads() == 0);
  });
  if (found == connections.end())
    found = connections.insert(connections.end(), *new ClientConnection(*this, options.connect_timeout));
  return *found;
}

http::CallPtr ConnectionPool::send(http::Exchange& exchange, const http::SendOptions& options) {
  return http::CallPtr(new ClientChannel(with_room(options), exchange, options));
}

}  // namespace

std::unique_ptr<http::Pool> make_pool(http::Destination destination) {
  return std::make_unique<ConnectionPool>(std::move(destination));
}

}  // namespace tidegate::http2
