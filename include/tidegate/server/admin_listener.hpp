#pragma once

#include "tidegate/server/acceptor.hpp"
#include "tidegate/server/bindings.hpp"
#include "tidegate/server/connection_setup.hpp"
#include "tidegate/server/control_socket.hpp"

namespace tidegate::server {

/// The admin listener and the control socket. They are apart from the workers, so that they answer when those
/// are overloaded.
class AdminListener {
 public:
  explicit AdminListener(std::shared_ptr<http::Handler> pages);
  ~AdminListener();

  /// `options` is absent if no binding is the admin listener's.
  void apply(const std::vector<Binding>& bindings, const std::optional<AdminOptions>& options);
  /// Throws std::runtime_error.
  void open_control_socket(const std::filesystem::path& config);
  void adopt_control_socket(std::filesystem::path path, Descriptor socket);
  const std::optional<ControlSocket>& control_socket() const { return control_socket_; }

  /// Leaves both sockets to the process that has taken them over, and closes each connection after its reply.
  void hand_over();
  std::size_t connections() const { return without_tls_->open->get() + control_server_->open->get(); }

 private:
  void accept_on_control_socket();
  /// The server in use finishes the requests that it has and refuses others, and a new one takes its place.
  void replace_server();

  std::shared_ptr<http::Handler> pages_;
  /// The last is in use.
  std::vector<std::shared_ptr<http::Server>> servers_;
  std::shared_ptr<http::Server> without_tls_;
  std::shared_ptr<http::Server> control_server_;
  std::shared_ptr<const ListenerConfig> listener_config_;
  std::uint64_t binding_id_ = 0;
  std::uint64_t trust_fingerprint_ = 0;
  std::optional<ControlSocket> control_socket_;
  std::unique_ptr<Acceptor> acceptor_;
  std::unique_ptr<Acceptor> control_acceptor_;
};

}  // namespace tidegate::server
