#pragma once

#include <algorithm>

#include "tidegate/server/acceptor.hpp"
#include "tidegate/server/bindings.hpp"
#include "tidegate/server/connection_setup.hpp"
#include "tidegate/server/control_socket.hpp"

namespace tidegate::server {

/// The admin listener and the control socket. They are apart from the workers, so that they answer when those
/// are overloaded.
class AdminListener {
 public:
  explicit AdminListener(const std::shared_ptr<http::Handler>& pages) {
    server_->handler = pages;
    control_server_->handler = std::make_shared<ControlHandler>(pages);
    server_->settings.idle_timeout = control_server_->settings.idle_timeout = 2min;
  }

  ~AdminListener() {
    server_->close_all();
    control_server_->close_all();
  }

  void apply(const std::vector<Binding>& bindings) {
    const auto binding = std::ranges::find_if(bindings, &Binding::is_admin);
    if (binding == bindings.end()) return acceptor_.reset();
    if (binding->is_new) acceptor_ = accept_for(server_, binding->socket);
  }

  /// Throws std::runtime_error.
  void open_control_socket(const std::filesystem::path& config) {
    control_acceptor_ = accept_for(control_server_, control_socket_.emplace(config).socket());
  }

 private:
  static constexpr std::size_t max_connections = 256;

  struct ControlHandler final : http::Handler {
    explicit ControlHandler(std::shared_ptr<http::Handler> admin_pages) : pages(std::move(admin_pages)) {}

    Task<> handle(http::Exchange& exchange) override {
      exchange.info.listener = ControlSocket::listener_name;
      return pages->handle(exchange);
    }

    std::shared_ptr<http::Handler> pages;
  };

  static std::unique_ptr<Acceptor> accept_for(const std::shared_ptr<http::Server>& server,
                                              std::shared_ptr<Descriptor> listening) {
    auto listener_config =
        std::make_shared<ListenerConfig>(ListenerConfig{std::make_shared<ListenerOptions>()});
    return std::make_unique<Acceptor>(std::move(listening), net::ReservedFds::may_use,
                                      [server, listener_config](Descriptor socket, const net::Ip& peer) {
                                        if (server->open->get() < max_connections)
                                          open_connection(listener_config, server, std::move(socket), peer);
                                      });
  }

  std::shared_ptr<http::Server> server_ = std::make_shared<http::Server>();
  std::shared_ptr<http::Server> control_server_ = std::make_shared<http::Server>();
  std::optional<ControlSocket> control_socket_;
  std::unique_ptr<Acceptor> acceptor_;
  std::unique_ptr<Acceptor> control_acceptor_;
};

}  // namespace tidegate::server
