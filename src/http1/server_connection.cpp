#include "tidegate/http/idle_timeout.hpp"
#include "tidegate/http1/body_reader.hpp"
#include "tidegate/http1/body_writer.hpp"
#include "tidegate/http1/head.hpp"
#include "tidegate/http1/http1.hpp"
#include "tidegate/http1/websocket_body.hpp"

namespace tidegate::http1 {

namespace {

using http::Piece;
using http::Reason;
using Read = net::Stream::Read;

/// Reads a client's requests and writes their responses, one at a time. It is also the request's body.
class ServerConnection final : public http::Connection, http::Body {
 public:
  ServerConnection(Parts parts, Time head_deadline) : Connection(std::move(parts)) {
    timer_.set(head_deadline);
  }

  ~ServerConnection() override {
    if (!exchange_) return;
    exchange_->cut({Reason::client_closed, "the gateway stopped"});
    if (stage_ == Stage::responding && !(is_websocket_ && websocket().has_closed())) stream_->abort();
    exchange_.reset();
  }

  void run() override {
    // Only then, or the two ends of a duplex exchange would wake each other for ever.
    if (stream_->has_input()) body_reader_.wake();
    // Bounds what pipelined requests can take of one turn.
    for (int steps = 0; steps < 64; ++steps) {
      switch (step()) {
        case Next::go_on:
          break;
        case Next::wait:
          return;
        case Next::linger:
          return linger();
        case Next::close:
          if (server_->keeps_unsent) stream_->send_expected_close();
          if (must_keep_unsent()) return linger();
          delete this;
          return;
      }
    }
    wake_next_turn();
  }

  bool close_if_idle() override {
    if (stage_ != Stage::idle || !stream_->in.empty() || !has_idled_past_grace(timer_) || must_keep_unsent())
      return false;
    close_gracefully();
    delete this;
    return true;
  }

  http::Footprint footprint(net::SocketBuffers sockets) const override {
    const std::size_t own = sizeof *this + stream_->held_bytes(sockets);
    if (exchange_)
      return {own + exchange_->held_bytes(sockets), exchange_->last_activity,
              stage_ == Stage::handling && (reader_.done() || offers_upgrade_)};
    const http::ServerSettings& settings = server_->settings;
    const Duration timeout = stage_ == Stage::idle ? settings.idle_timeout : settings.header_timeout;
    return {own, timer_.is_set() ? timer_.deadline() - timeout : net::now()};
  }

  void shed() override {
    if (stream_->has_unsent() && !exchange_) return Connection::shed();
    if (stage_ == Stage::idle) {
      close_gracefully();
      delete this;
      return;
    }
    if (exchange_) {
      exchange_->stop(Reason::overloaded, shed_detail);
      abandon({});
    }
    if (stream_->has_unsent() || (stage_ != Stage::reading_head && stage_ != Stage::handling))
      return Connection::shed();
    stream_->in.clear();
    stream_->out.append(
        "HTTP/1.1 503 Service Unavailable\r\nTidegate-Reason: overloaded\r\nContent-Length: 0\r\n"
        "Connection: close\r\n\r\n");
    stream_->flush();
    linger();
  }

  void interim(const http::Response& response) override {
    if (framing_.http10 || stream_->congested()) return;
    if (response.status == 100) idle_timeout_.continued();
    write_response(stream_->out, response, {});
    wake();
  }

 private:
  enum class Stage : std::uint8_t { idle, reading_head, handling, responding, discarding };
  enum class Next { go_on, wait, linger, close };

  // An unread request body up to this size is dropped, to keep the connection.
  static constexpr std::uint64_t max_discarded = 256 * 1024;

  Next step() {
    switch (stage_) {
      case Stage::idle:
        return await_request();
      case Stage::reading_head:
        return read_head();
      case Stage::handling:
        return await_response();
      case Stage::responding:
        return write_body();
      case Stage::discarding:
        return discard_body();
    }
    return Next::wait;
  }

  Next await_request() {
    const Read result = stream_->in.empty() ? stream_->read() : Read::some;
    if (result == Read::some) {
      stage_ = Stage::reading_head;
      timer_.clear();
      return Next::go_on;
    }
    if (result != Read::blocked || timer_.expired()) return close_gracefully();
    stream_->read_ahead();
    if (server_->draining && !std::exchange(graced_, true)) timer_.set_after(drain_grace);
    return Next::wait;
  }

  Next close_gracefully() {
    stream_->expect_close();
    stream_->flush();
    return Next::close;
  }

  Next read_head() {
    Buffer& in = stream_->in;
    while (in.view().starts_with("\r\n")) {
      in.consume(2);
      scanner_ = {};
    }
    if (!in.empty() && in.view() != "\r" && !http::is_token(in.view().substr(0, 1)))
      return reject(Reason::bad_request, "not an HTTP request");
    switch (scanner_.scan(in.view(), server_->settings.max_header_size)) {
      case HeadScanner::State::complete:
        return begin_exchange();
      case HeadScanner::State::bare_line_feed:
        return reject(Reason::bad_request, "a line ends without CR");
      case HeadScanner::State::too_large:
        return reject(Reason::header_too_large, "the head is over max_header_size",
                      http::status_of_large_head(in.view().find('\n'), server_->settings.max_header_size));
      case HeadScanner::State::incomplete:
        break;
    }
    if (!timer_.is_set()) timer_.set_after(server_->settings.header_timeout);
    if (timer_.expired())
      return in.empty() ? close_gracefully()
                        : reject(Reason::client_timeout, "the head took longer than header_timeout");
    const Read result = stream_->read();
    return result == Read::some ? Next::go_on : result == Read::blocked ? Next::wait : Next::close;
  }

  Next begin_exchange() {
    exchange_ = new_exchange(*this);
    http::Request& request = exchange_->request;
    const std::size_t size = scanner_.take();
    const std::string_view error = parse_request(stream_->in.view().substr(0, size), request, framing_);
    stream_->in.consume(size);
    if (!error.empty())
      return reject(
          request.headers.size() > http::max_header_count ? Reason::header_too_large : Reason::bad_request,
          error, error == unknown_coding ? 501 : 0);
    exchange_->info.protocol = framing_.http10 ? "HTTP/1.0" : "HTTP/1.1";
    may_half_close_ = framing_.http10 || !framing_.keep_alive || server_->settings.allow_half_close;
    reader_.start(framing_.chunked ? BodyFraming::chunks : BodyFraming::length, request.length.value_or(0));
    if (!reader_.done()) {
      request.body.reset(this);
    } else if (!framing_.upgrade.empty()) {
      request.tunnel = this;
      request.upgrade = framing_.upgrade;
      reader_.start(BodyFraming::close);
      offers_upgrade_ = true;
    }
    return start();
  }

  Next reject(Reason reason, std::string_view why, int status = 0) {
    if (!exchange_) exchange_ = new_exchange(*this);
    framing_ = {};
    unread_input_ = true;
    exchange_->refuse(reason, why, status);
    return start();
  }

  Next start() {
    stage_ = Stage::handling;
    timer_.clear();
    idle_timeout_.begin(exchange_->request);
    exchange_->start(*server_->handler);
    return Next::go_on;
  }

  bool client_left() const {
    return stream_->broken() ||
           (stream_->peer_closed() && (!may_half_close_ || exchange_->info.has_endless_reply));
  }

  Next await_response() {
    if (exchange_->answered()) return write_head();
    if (client_left()) return abandon({Reason::client_closed, {}});
    if (idle_timeout_.continue_due()) interim(http::Response{.status = 100});
    if (!stream_->out.empty() || stream_->is_tls()) stream_->flush();
    if (idle_timeout_.deadline(*exchange_, false) <= net::now())
      exchange_->stop(Reason::client_timeout, idle_timeout_.cause(*exchange_, false).detail);
    timer_.set(idle_timeout_.deadline(*exchange_, false));
    return Next::wait;
  }

  Next write_head() {
    http::Response& response = exchange_->response;
    if (exchange_->failure.reason == Reason::client_closed) return abandon({});
    upgraded_ = response.status == 101;
    if (std::exchange(offers_upgrade_, false) && !upgraded_) reader_.start(BodyFraming::length);
    if (upgraded_) watch_frames();
    if (!response.body && !response.length && exchange_->request.method != "HEAD") response.length = 0;
    BodyFraming delimit = BodyFraming::length;
    if (response.body && !response.length)
      delimit = framing_.http10 || upgraded_ ? BodyFraming::close : BodyFraming::chunks;
    const bool upload_abandoned =
        !reader_.done() && (idle_timeout_.owes_continue() || exchange_->stopped() ||
                            (response.status >= 300 && !reader_.ends_within(max_discarded)));
    const bool client_closes = !framing_.keep_alive;
    framing_.keep_alive &= exchange_->failure.reason != Reason::bad_request;
    framing_.keep_alive &= delimit != BodyFraming::close && !upload_abandoned && !server_->draining;
    unread_input_ |= !client_closes && !framing_.keep_alive;
    write_response(stream_->out, response, connection_lines(delimit));
    writer_.start(response.body.get(), delimit, !framing_.keep_alive);
    idle_timeout_.continued();
    exchange_->touch();
    stage_ = Stage::responding;
    return Next::go_on;
  }

  void watch_frames() {
    http::BodyPtr& body = exchange_->response.body;
    is_websocket_ = body && iequals(exchange_->request.upgrade, "websocket");
    if (is_websocket_) body = http::make_body<WebSocketBody>(std::move(body));
  }

  WebSocketBody& websocket() const { return static_cast<WebSocketBody&>(*exchange_->response.body); }

  /// Closes a WebSocket early enough for the client to answer. Returns when to look again.
  Time close_websocket_for_drain() {
    constexpr Duration closing_time = 1s;
    if (!is_websocket_ || server_->drain_deadline == never) return never;
    const Time close_at = server_->drain_deadline - closing_time;
    if (net::now() < close_at) return close_at;
    if (websocket().close()) exchange_->cut({Reason::draining, "the drain's time was up"});
    return never;
  }

  std::string_view connection_lines(BodyFraming delimit) const {
    if (upgraded_)
      return exchange_->request.headers.text.join(
          {"Upgrade: ", exchange_->request.upgrade, "\r\nConnection: Upgrade\r\n"});
    if (delimit == BodyFraming::chunks)
      return framing_.keep_alive ? "Transfer-Encoding: chunked\r\n"
                                 : "Transfer-Encoding: chunked\r\nConnection: close\r\n";
    if (!framing_.keep_alive) return "Connection: close\r\n";
    return framing_.http10 ? "Connection: keep-alive\r\n" : "";
  }

  Next write_body() {
    using State = BodyWriter::State;
    std::uint64_t& sent = exchange_->info.bytes_out;
    const std::uint64_t before = sent;
    const Time next_look = upgraded_ ? close_websocket_for_drain() : never;
    const State state = writer_.pump(*stream_, *this, sent);
    if (state == State::done) return end_exchange();
    if (state == State::body_failed) return cut_off(exchange_->response.body->failure());
    if (state == State::write_failed || stream_->broken() ||
        (state == State::waiting && !upgraded_ && client_left()))
      return abandon({Reason::client_closed, {}});
    if (sent != before) exchange_->touch();
    extend_idle_for_slow_reader(*exchange_);
    // An upgraded connection has no timeout while the client's side of it is open.
    const Time deadline =
        upgraded_ && !stream_->peer_closed() ? never : idle_timeout_.deadline(*exchange_, true);
    if (deadline <= net::now()) {
      const http::Failure cause = idle_timeout_.cause(*exchange_, state == State::congested);
      if (state == State::congested || !exchange_->response.body->end_with(cause)) return cut_off(cause);
      exchange_->touch();
      return Next::go_on;
    }
    timer_.set(std::min(deadline, next_look));
    return Next::wait;
  }

  Next abandon(const http::Failure& cause) {
    exchange_->cut(cause);
    exchange_.reset();
    return Next::close;
  }

  Next cut_off(const http::Failure& cause) {
    // Where only the close marks the end, a cut must be a reset. Otherwise the client may as well have what
    // came.
    const bool end_is_marked = exchange_->response.length || !(framing_.http10 || upgraded_);
    const bool delivered = stream_->flush();
    abandon(cause);
    if (end_is_marked && (delivered || cause.reason != Reason::client_timeout)) return Next::linger;
    stream_->abort();
    return Next::close;
  }

  Next end_exchange() {
    // A byte from the client would turn a close into a reset, which loses what the kernel has yet to send.
    unread_input_ |=
        !framing_.keep_alive && (stream_->has_input() || exchange_->info.bytes_out > Buffer::small_block);
    exchange_.reset();
    if (!framing_.keep_alive)
      return unread_input_ || !reader_.done() || !stream_->in.empty() ? Next::linger : Next::close;
    stage_ = reader_.done() ? Stage::idle : Stage::discarding;
    discarded_ = 0;
    graced_ = false;
    timer_.set_after(reader_.done() ? server_->settings.idle_timeout : server_->settings.header_timeout);
    return Next::go_on;
  }

  Next discard_body() {
    const Piece piece = reader_.peek(*stream_);
    if (piece.failed() || discarded_ > max_discarded || timer_.expired()) return Next::linger;
    if (piece.waiting()) return Next::wait;
    reader_.consume(*stream_, piece.bytes.size());
    discarded_ += static_cast<std::uint32_t>(piece.bytes.size());
    return reader_.done() ? end_exchange() : Next::go_on;
  }

  Piece peek(net::Job& reader) override {
    const Piece piece = reader_.peek(*stream_);
    if (piece.failed()) {
      exchange_->stop(reader_.malformed().empty() ? Reason::client_closed : Reason::bad_request,
                      reader_.malformed());
    } else if (piece.waiting()) {
      body_reader_.set(reader);
      idle_timeout_.wait_for_client(*exchange_);
      if (stage_ == Stage::handling) timer_.set(idle_timeout_.deadline(*exchange_, false));
    } else {
      idle_timeout_.client_sent();
    }
    return piece;
  }

  void consume(std::size_t count) override {
    reader_.consume(*stream_, count);
    note_received(count);
  }

  std::size_t splice_into(net::Stream& sink) override {
    const std::size_t count = reader_.splice(*stream_, sink);
    if (count == 0) return 0;
    idle_timeout_.client_sent();
    note_received(count);
    return count;
  }

  void note_received(std::size_t count) {
    exchange_->info.bytes_in += count;
    exchange_->touch();
  }

  const http::Headers* trailers() override { return reader_.trailers(); }
  void release() override {}

  http::ExchangePtr exchange_;
  net::Timer timer_{*this};
  net::Waiter body_reader_;
  BodyReader reader_;
  BodyWriter writer_;
  http::IdleTimeout idle_timeout_;
  Framing framing_;
  HeadScanner scanner_;
  std::uint32_t discarded_ = 0;
  Stage stage_ = Stage::reading_head;
  bool may_half_close_ = false;
  bool offers_upgrade_ = false;
  bool upgraded_ = false;
  bool is_websocket_ = false;
  bool unread_input_ = false;
  bool graced_ = false;
};

}  // namespace

void serve(http::Connection::Parts parts, Time head_deadline) {
  new ServerConnection(std::move(parts), head_deadline);
}

}  // namespace tidegate::http1
