#include <fmt/format.h>

#include "channel.hpp"
#include "tidegate/http/idle_timeout.hpp"
#include "tidegate/http2/http2.hpp"

namespace tidegate::http2 {

namespace {

using http::Field;
using http::Piece;
using http::Reason;

/// One request of a client. It is also that request's body, and deletes itself when its stream closes.
class ServerChannel final : public Channel, public http::Requester, http::Body {
 public:
  ServerChannel(http::Connection& connection, Session& session, std::int32_t id)
      : Channel(session), connection_(connection), exchange_(connection.new_exchange(*this)) {
    id_ = id;
    nghttp2_session_set_stream_user_data(session.get(), id, static_cast<Channel*>(this));
    exchange_->info.protocol = "HTTP/2";
    timer_.set_after(connection.server().settings.header_timeout);
  }

  ~ServerChannel() override {
    if (stage_ != Stage::done) exchange_->cut({Reason::client_closed, {}});
    if (stage_ == Stage::done) session_->last_reply_at = net::now();
    exchange_.reset();
  }

  void run() override {
    if (stage_ == Stage::done) return linger();
    if (stage_ == Stage::reading_head) {
      // No other frame can come until this head is whole.
      if (timer_.expired()) nghttp2_session_terminate_session(session_->get(), NGHTTP2_ENHANCE_YOUR_CALM);
      return session_->schedule_send();
    }
    if (stage_ == Stage::ready) start();
    if (stage_ == Stage::handling && exchange_->answered()) respond();
    if (idle_timeout_.continue_due()) interim(http::Response{.status = 100});
    const bool responding = stage_ != Stage::handling;
    if (responding && !awaits_outgoing()) connection_.extend_idle_for_slow_reader(*exchange_);
    if (idle_timeout_.deadline(*exchange_, responding) <= net::now()) {
      const http::Failure cause = idle_timeout_.cause(*exchange_, responding && !awaits_outgoing());
      if (!responding) {
        exchange_->stop(cause.reason, cause.detail);
      } else if (awaits_outgoing() && exchange_->response.body->end_with(cause)) {
        exchange_->touch();
      } else {
        return give_up(cause);
      }
    }
    timer_.set(idle_timeout_.deadline(*exchange_, responding));
    resume_outgoing();
  }

  void interim(const http::Response& response) override {
    if (response.status == 100) idle_timeout_.continued();
    // nghttp2 tells only how many frames wait, so each is taken to be as large as this one.
    constexpr std::size_t max_queued_bytes = 1024 * 1024;
    std::size_t size = 1024;
    for (const http::Header& header : response.headers) size += header.name.size() + header.value.size();
    if (nghttp2_session_get_outbound_queue_size(session_->get()) * size > max_queued_bytes) return;
    const fmt::format_int status(response.status);
    HeaderList list;
    list.add(":status", status.c_str());
    list.add(response.headers);
    nghttp2_submit_headers(session_->get(), NGHTTP2_FLAG_NONE, id_, nullptr, list.data(), list.size(),
                           nullptr);
    session_->schedule_send();
  }

  void frame_sent(const nghttp2_frame& frame) override {
    if ((frame.hd.type != NGHTTP2_HEADERS && frame.hd.type != NGHTTP2_DATA) ||
        (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) == 0)
      return;
    stage_ = Stage::done;
    if (ended_) return;
    // A gRPC client expects the reset, and may have nothing more to send.
    if (exchange_->request.is_grpc()) reset(NGHTTP2_NO_ERROR);
    linger_until_ = net::now() + http::linger_limit;
    timer_.set_after(http::linger_timeout);
    wake();
  }

  void closed(std::uint32_t /*error_code*/) override { delete this; }

  void add_to(http::Footprint& footprint, net::SocketBuffers sockets) const {
    footprint.bytes += sizeof *this + buffered_bytes();
    footprint.awaits_upstream &= ended_ && stage_ != Stage::responding;
    if (!exchange_) return;
    footprint.bytes += exchange_->held_bytes(sockets);
    // A new stream is no progress, or a client could keep its place by opening them.
    const bool has_moved = exchange_->info.bytes_in + exchange_->info.bytes_out > 0;
    if (has_moved) footprint.last_progress = std::max(footprint.last_progress, exchange_->last_activity);
  }

  void stop(Reason reason, std::string_view detail) {
    if (stage_ != Stage::done) exchange_->stop(reason, detail);
  }

 private:
  enum class Stage { reading_head, ready, handling, responding, done };

  /// Drops the rest of an upload that has its reply. A reset now would make curl 7.88 lose that reply.
  void linger() {
    if (linger_until_ == never) return;
    exchange_.reset();
    if (discard_incoming()) timer_.set(std::min(net::now() + http::linger_timeout, linger_until_));
    await_incoming(*this);
    if (!timer_.expired()) return;
    reset(NGHTTP2_NO_ERROR);
    delete this;
  }

  http::Headers& head() override { return exchange_->request.headers; }
  net::Job& job() override { return *this; }

  void pseudo_header(std::string_view name, std::string_view value) override {
    http::Request& request = exchange_->request;
    if (name == ":method") request.method = exchange_->keep(value);
    if (name == ":path") request.target = exchange_->keep(value);
    if (name == ":authority") request.host = exchange_->keep(value);
  }

  // The exchange starts in a job of its own, so a request that is reset in the same read costs no upstream
  // call.
  bool head_arrived() override {
    http::Request& request = exchange_->request;
    request.length = take_length(request.headers, !ended_);
    if (!ended_) request.body.reset(this);
    stage_ = Stage::ready;
    wake();
    return true;
  }

  std::string_view without_default_port(std::string_view authority) const {
    const std::string_view port = exchange_->info.tls ? ":443" : ":80";
    return authority.substr(0, authority.size() - (authority.ends_with(port) ? port.size() : 0));
  }

  void start() {
    http::Request& request = exchange_->request;
    http::Headers& headers = request.headers;
    request.accepts_trailers = headers.lists(Field::te, "trailers");
    headers.remove_any(http::hop_by_hop);
    if (headers.repeats(Field::cookie)) headers.set_borrowed("cookie", *headers.joined("cookie"));
    if (request.host.empty()) request.host = headers.get(Field::host);
    if (oversized_ || headers.size() > http::max_header_count) {
      exchange_->refuse(Reason::header_too_large, "the head is over max_header_size",
                        http::status_of_large_head(std::max<std::size_t>(path_size_, request.target.size()),
                                                   session_->max_header_size()));
    } else if (headers.has(Field::host) &&
               (headers.repeats(Field::host) || !iequals(without_default_port(headers.get(Field::host)),
                                                         without_default_port(request.host)))) {
      exchange_->refuse(Reason::bad_request, "Host differs from :authority");
    }
    stage_ = Stage::handling;
    idle_timeout_.begin(request);
    exchange_->start(*connection_.server().handler);
  }

  void respond() {
    const http::Response& response = exchange_->response;
    const fmt::format_int status(response.status);
    const fmt::format_int length(response.length.value_or(0));
    HeaderList list;
    list.add(":status", status.c_str());
    list.add(response.headers);
    if (response.length && !response.headers.has(Field::content_length) &&
        !http::is_bodiless(response.status))
      list.add("content-length", length.c_str());
    nghttp2_submit_response(session_->get(), id_, list.data(), list.size(), provide(response.body.get()));
    session_->schedule_send();
    idle_timeout_.continued();
    exchange_->touch();
    stage_ = Stage::responding;
  }

  void give_up(const http::Failure& cause) {
    exchange_->cut(cause);
    reset(cause.reason == Reason::client_timeout ? NGHTTP2_CANCEL : NGHTTP2_INTERNAL_ERROR);
    delete this;
  }

  void trailers_too_large() override {
    if (exchange_) exchange_->stop(Reason::header_too_large, "the trailers are over max_header_size");
  }
  void outgoing_failed() override { exchange_->cut(exchange_->response.body->failure()); }

  void outgoing_moved(std::size_t count) override {
    exchange_->info.bytes_out += count;
    exchange_->touch();
  }

  Piece peek(net::Job& reader) override {
    if (exchange_->stopped()) return {{}, Piece::State::failed};
    Piece piece = peek_incoming(reader);
    if (!piece.waiting()) {
      idle_timeout_.client_sent();
      // Its last byte would make the body look whole in HTTP/1.1, so it waits for the end of the stream.
      if (ended_ || exchange_->info.bytes_in + piece.bytes.size() != exchange_->request.length) return piece;
      await_incoming(reader);
    }
    idle_timeout_.wait_for_client(*exchange_);
    timer_.set(idle_timeout_.deadline(*exchange_, stage_ != Stage::handling));
    return {};
  }

  void consume(std::size_t count) override {
    consume_incoming(count);
    exchange_->info.bytes_in += count;
    exchange_->touch();
  }

  const http::Headers* trailers() override { return trailers_.get(); }
  void release() override {}

  http::Connection& connection_;
  http::ExchangePtr exchange_;
  net::Timer timer_{*this};
  http::IdleTimeout idle_timeout_;
  Stage stage_ = Stage::reading_head;
  Time linger_until_ = never;
};

class ServerConnection final : public http::Connection, Session::Owner {
 public:
  explicit ServerConnection(Parts parts) : Connection(std::move(parts)) {
    timer_.set_after(server_->settings.header_timeout);
  }
  ~ServerConnection() override { drop_channels(); }

  void run() override {
    if (server_->draining) drain();
    // A client that reads nothing must not be able to pile up replies by asking and cancelling.
    const bool backed_up = stream_->congested() &&
                           nghttp2_session_get_outbound_queue_size(session_.get()) > 2 * Session::max_streams;
    const bool received = backed_up || session_.receive(*stream_);
    const bool idle_too_long = session_.channels.empty() && timer_.expired();
    if (idle_too_long) nghttp2_session_terminate_session(session_.get(), NGHTTP2_NO_ERROR);
    const bool sent = session_.send(*stream_);
    // A finished session may still have the end of a response to deliver to a slow reader.
    if (backed_up && !stream_->congested()) wake_next_turn();
    if (!received || !sent || idle_too_long || (session_.finished() && !stream_->congested())) {
      drop_channels();
      return linger();
    }
    if (session_.channels.empty() && !timer_.is_set()) timer_.set_after(server_->settings.idle_timeout);
  }

  bool close_if_idle() override {
    if (!session_.channels.empty() || !has_idled_past_grace(timer_) || must_keep_unsent()) return false;
    nghttp2_session_terminate_session(session_.get(), NGHTTP2_NO_ERROR);
    session_.send(*stream_);
    delete this;
    return true;
  }

  http::Footprint footprint(net::SocketBuffers sockets) const override {
    http::Footprint total{sizeof *this + stream_->held_bytes(sockets) + session_.held_bytes(),
                          session_.last_reply_at, !session_.channels.empty()};
    for (const Channel& channel : session_.channels)
      static_cast<const ServerChannel&>(channel).add_to(total, sockets);
    return total;
  }

  void shed() override {
    const std::uint32_t code = session_.channels.empty() ? NGHTTP2_NO_ERROR : NGHTTP2_ENHANCE_YOUR_CALM;
    for (Channel& channel : session_.channels)
      static_cast<ServerChannel&>(channel).stop(Reason::overloaded, shed_detail);
    drop_channels();
    const std::string_view reason = http::info(Reason::overloaded).name;
    nghttp2_submit_goaway(session_.get(), NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(session_.get()), code,
                          reinterpret_cast<const std::uint8_t*>(reason.data()), reason.size());
    session_.send(*stream_);
    stream_->has_unsent() ? Connection::shed() : linger();
  }

 private:
  void accept(std::int32_t id) override {
    new ServerChannel(*this, session_, id);
    timer_.clear();
  }

  net::Job& job() override { return *this; }

  void drop_channels() {
    while (!session_.channels.empty()) delete &session_.channels.front();
  }

  // Two GOAWAYs, as RFC 9113 advises: requests that cross the first on the wire are still served.
  void drain() {
    if (!std::exchange(warned_, true)) {
      nghttp2_submit_shutdown_notice(session_.get());
      grace_.set_after(drain_grace);
    } else if (grace_.expired()) {
      grace_.clear();
      nghttp2_submit_goaway(session_.get(), NGHTTP2_FLAG_NONE,
                            nghttp2_session_get_last_proc_stream_id(session_.get()), NGHTTP2_NO_ERROR,
                            nullptr, 0);
    }
  }

  Session session_{Session::Role::server, *this, server_->settings.max_header_size};
  net::Timer timer_{*this};
  net::Timer grace_{*this};
  bool warned_ = false;
};

}  // namespace

void serve(http::Connection::Parts parts) {
  new ServerConnection(std::move(parts));
}

}  // namespace tidegate::http2
