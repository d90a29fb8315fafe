#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "tidegate/base/descriptor.hpp"

namespace tidegate::server {

/// The Unix socket through which the user who runs the gateway controls it, found by the config's path. It
/// serves the admin pages without a token.
class ControlSocket {
 public:
  /// What its requests have as their listener.
  static constexpr std::string_view listener_name = "control";

  /// Throws std::runtime_error.
  explicit ControlSocket(const std::filesystem::path& config);
  /// Takes over another process's.
  ControlSocket(std::filesystem::path path, Descriptor socket)
      : path_(std::move(path)), socket_(std::make_shared<Descriptor>(std::move(socket))) {}
  ControlSocket(const ControlSocket&) = delete;
  ControlSocket& operator=(const ControlSocket&) = delete;
  ~ControlSocket();

  /// The socket of a gateway that runs with this config, if this user can open one.
  static std::optional<std::filesystem::path> find(const std::filesystem::path& config);

  const std::shared_ptr<Descriptor>& socket() const { return socket_; }
  const std::filesystem::path& path() const { return path_; }
  /// For when another process has taken it over.
  void leave_file() { path_.clear(); }

 private:
  std::filesystem::path path_;
  std::shared_ptr<Descriptor> socket_;
};

}  // namespace tidegate::server
