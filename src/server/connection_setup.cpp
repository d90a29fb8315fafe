#include "tidegate/server/connection_setup.hpp"

#include "tidegate/base/log.hpp"
#include "tidegate/http1/http1.hpp"
#include "tidegate/http2/http2.hpp"
#include "tidegate/net/issued_certificates.hpp"
#include "tidegate/net/proxy_protocol.hpp"

namespace tidegate::server {

namespace {

class ConnectionSetup final : public http::Connection {
 public:
  ConnectionSetup(std::shared_ptr<const ListenerConfig> listener_config, std::shared_ptr<http::Server> server,
                  Descriptor socket, const net::Ip& peer)
      : Connection({std::move(server), nullptr, peer}),
        listener_config_(std::move(listener_config)),
        awaits_proxy_header_(listener_config_->options->proxy_protocol) {
    stream_ = std::make_unique<net::Stream>(std::move(socket), *this);
    timer_.set(deadline_);
    if (server_->draining) wake();
  }

  void run() override {
    if (server_->draining && !server_->has_successor && !std::exchange(deadline_shortened_, true))
      timer_.set(std::min(deadline_, net::now() + drain_grace));
    Step step = Step::wait;
    while (step == Step::wait && !stream_->is_tls()) {
      const net::Stream::Read result = stream_->read();
      if (result == net::Stream::Read::blocked) break;
      step = result == net::Stream::Read::some ? look_at_start() : Step::close;
    }
    if (step == Step::wait && stream_->is_tls()) step = shake_hands();
    if (step == Step::linger) return linger();
    if (step == Step::http1) http1::serve(hand_over(), deadline_);
    if (step == Step::http2) http2::serve(hand_over());
    if (step == Step::needs_tls)
      http1::serve({listener_config_->without_tls, std::move(stream_), peer_}, deadline_);
    if (step != Step::wait || timer_.expired()) delete this;
  }

  http::Footprint footprint(net::SocketBuffers sockets) const override {
    return {sizeof *this + stream_->held_bytes(sockets), deadline_ - server_->settings.header_timeout};
  }

 private:
  enum class Step { wait, close, linger, http1, http2, needs_tls };

  Step look_at_start() {
    if (awaits_proxy_header_ && !take_proxy_header()) return Step::close;
    const std::string_view start = stream_->in.view();
    if (awaits_proxy_header_ || start.empty()) return Step::wait;
    if (const auto& tls = listener_config_->options->tls) {
      constexpr char handshake_record = 0x16;
      if (start.front() != handshake_record) return Step::needs_tls;
      stream_->start_tls(tls->accept());
      return Step::wait;
    }
    if (start.starts_with(http2::preface)) return Step::http2;
    return http2::preface.starts_with(start) ? Step::wait : Step::http1;
  }

  /// Returns false if the connection is refused.
  bool take_proxy_header() {
    using State = net::ProxyHeader::State;
    const bool trusted = net::any_contains(listener_config_->trusted_proxies, peer_);
    const net::ProxyHeader header = net::ProxyHeader::parse(stream_->in.view());
    if (!trusted || header.state == State::invalid) {
      static log::Throttle throttle;
      if (throttle.allows(net::now()))
        log::warn("closed a connection from {}: {}", peer_.text(),
                  trusted ? "it has no valid PROXY header"
                          : "only trusted_proxies may use a proxy_protocol listener");
      return false;
    }
    if (header.state == State::incomplete) return true;
    stream_->in.consume(header.size);
    peer_ = header.client.value_or(peer_);
    proxied_tls_ = header.client_used_tls;
    awaits_proxy_header_ = false;
    return true;
  }

  Step shake_hands() {
    const net::Stream::OpenState state = stream_->open();
    if (state == net::Stream::OpenState::pending) return Step::wait;
    // A reload may have come since the handshake began.
    if (is_revoked()) return Step::close;
    // An ACME authority wants only the handshake, and has passed none of the listener's checks.
    if (stream_->protocol() == net::IssuedCertificates::challenge_protocol) return Step::close;
    if (state == net::Stream::OpenState::open) return stream_->protocol() == "h2" ? Step::http2 : Step::http1;
    // A stale or wrong revocation list refuses every client, and no request is there to be logged.
    static log::Throttle throttle;
    if (contains(stream_->error(), "certificate verify failed") && throttle.allows(net::now()))
      log::warn("refused the certificate of {}: {}", peer_.text(), stream_->error());
    log::debug("the TLS handshake with {} failed: {}", peer_.text(), stream_->error());
    if (!stream_->tls_failed()) return Step::close;
    // Under TLS 1.3 the client is already sending its request, and a reset would hide the alert from it.
    stream_->abandon_tls();
    return Step::linger;
  }

  std::shared_ptr<const ListenerConfig> listener_config_;
  bool awaits_proxy_header_;
  bool deadline_shortened_ = false;
  const Time deadline_ = net::now() + server_->settings.header_timeout;
  net::Timer timer_{*this};
};

}  // namespace

void open_connection(std::shared_ptr<const ListenerConfig> listener_config,
                     std::shared_ptr<http::Server> server, Descriptor socket, const net::Ip& peer) {
  new ConnectionSetup(std::move(listener_config), std::move(server), std::move(socket), peer);
}

}  // namespace tidegate::server
