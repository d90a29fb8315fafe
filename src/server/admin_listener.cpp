#include "tidegate/server/admin_listener.hpp"

namespace tidegate::server {

namespace {

constexpr std::size_t max_connections = 256;

class ControlHandler final : public http::Handler {
 public:
  explicit ControlHandler(std::shared_ptr<http::Handler> pages) : pages_(std::move(pages)) {}

  Task<> handle(http::Exchange& exchange) override {
    exchange.info.listener = ControlSocket::listener_name;
    return pages_->handle(exchange);
  }

 private:
  std::shared_ptr<http::Handler> pages_;
};

class Refusal final : public http::Handler {
 public:
  /// `why` is a literal.
  explicit Refusal(std::string_view why) : why_(why) {}

  Task<> handle(http::Exchange& exchange) override {
    co_return exchange.refuse(http::Reason::bad_request, why_);
  }

 private:
  std::string_view why_;
};

std::shared_ptr<http::Server> make_server(std::shared_ptr<http::Handler> handler) {
  auto server = std::make_shared<http::Server>();
  server->handler = std::move(handler);
  server->settings.idle_timeout = 2min;
  return server;
}

void admit(const std::shared_ptr<const ListenerConfig>& listener_config,
           const std::shared_ptr<http::Server>& server, Descriptor socket, const net::Ip& peer) {
  if (server->open->get() < max_connections)
    open_connection(listener_config, server, std::move(socket), peer);
}

}  // namespace

AdminListener::AdminListener(std::shared_ptr<http::Handler> pages)
    : pages_(std::move(pages)),
      without_tls_(make_server(std::make_shared<Refusal>(plain_http_on_tls_port))),
      control_server_(make_server(std::make_shared<ControlHandler>(pages_))) {
  // A draining server closes a connection after one reply.
  without_tls_->draining = true;
}

AdminListener::~AdminListener() {
  for (const auto& server : servers_) server->close_all();
  without_tls_->close_all();
  control_server_->close_all();
}

void AdminListener::apply(const std::vector<Binding>& bindings, const std::optional<AdminOptions>& options) {
  if (!options) return acceptor_.reset();
  const Binding& binding = *std::ranges::find_if(bindings, &Binding::is_admin);
  // A token is checked with each request, but a certificate only in the handshake.
  const std::uint64_t trust = options->trust_fingerprint();
  if (std::exchange(trust_fingerprint_, trust) != trust || servers_.empty()) replace_server();
  servers_.back()->enforce(options->tls ? options->tls->revocations : nullptr);
  listener_config_ = std::make_shared<ListenerConfig>(ListenerConfig{binding.options, {}, without_tls_});
  if (std::exchange(binding_id_, binding.id) != binding.id)
    acceptor_ = std::make_unique<Acceptor>(
        binding.socket, net::ReservedFds::may_use, [this](Descriptor socket, const net::Ip& peer) {
          admit(listener_config_, servers_.back(), std::move(socket), peer);
        });
}

void AdminListener::replace_server() {
  std::erase_if(servers_, [](const auto& server) { return server->connections.empty(); });
  if (!servers_.empty()) {
    servers_.back()->handler =
        std::make_shared<Refusal>("admin.tls has changed since this connection was made; connect again");
    servers_.back()->drain();
  }
  servers_.push_back(make_server(pages_));
  servers_.back()->open = without_tls_->open;
}

void AdminListener::open_control_socket(const std::filesystem::path& config) {
  control_socket_.emplace(config);
  accept_on_control_socket();
}

void AdminListener::adopt_control_socket(std::filesystem::path path, Descriptor socket) {
  control_socket_.emplace(std::move(path), std::move(socket));
  accept_on_control_socket();
}

void AdminListener::hand_over() {
  for (std::unique_ptr<Acceptor>* acceptor : {&acceptor_, &control_acceptor_}) {
    // The kernel may have told only this process of those.
    if (*acceptor) (*acceptor)->accept_waiting();
    acceptor->reset();
  }
  if (control_socket_) control_socket_->leave_file();
  control_socket_.reset();
  for (const auto& server : servers_) server->drain();
  control_server_->drain();
}

void AdminListener::accept_on_control_socket() {
  const auto plain =
      std::make_shared<const ListenerConfig>(ListenerConfig{std::make_shared<ListenerOptions>()});
  control_acceptor_ = std::make_unique<Acceptor>(control_socket_.value().socket(), net::ReservedFds::may_use,
                                                 [this, plain](Descriptor socket, const net::Ip& peer) {
                                                   admit(plain, control_server_, std::move(socket), peer);
                                                 });
}

}  // namespace tidegate::server
