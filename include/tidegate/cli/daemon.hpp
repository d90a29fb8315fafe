#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tidegate/gateway/reload_result.hpp"

namespace tidegate::gateway {
struct Process;
}

namespace tidegate::cli {

/// A running gateway with its admin pages. It serves on threads of its own, from construction to destruction.
class Daemon {
 public:
  /// Gives the IP addresses of a name, as text, or throws std::runtime_error. It may block.
  using Lookup = std::function<std::vector<std::string>(const std::string& name)>;

  /// Throws std::runtime_error, with a line for each cause, if the config is bad or a port is taken.
  /// Without a `lookup`, names go to the system's resolver.
  explicit Daemon(const std::filesystem::path& config, Lookup lookup = {});
  /// For a gateway that is the whole of its process, and so can be upgraded.
  Daemon(const std::filesystem::path& config, gateway::Process process, Lookup lookup);

  /// Closes every connection at once.
  ~Daemon();

  /// The ports of the listeners, in the order of the config, which may ask for port 0.
  std::vector<std::uint16_t> ports() const;
  std::uint16_t admin_port() const;

  /// Returns once every worker has the new config.
  gateway::ReloadResult reload();

  /// Reopens the access log and starts a reload.
  void handle_sighup();

  /// Starts to drain. `done` runs, on another thread, once no connection is left or the time is up.
  void drain(std::function<void()> done);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tidegate::cli
