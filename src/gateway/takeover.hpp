#pragma once

#include <boost/json/value.hpp>

#include "tidegate/gateway/gateway.hpp"
#include "tidegate/net/task_handle.hpp"
#include "tidegate/server/handover_channel.hpp"

namespace tidegate::gateway {

/// The new process's side of an upgrade. Until it has the state, it accepts nothing.
class Takeover {
 public:
  struct Steps {
    /// Loads the config, with these sockets to choose from. Throws std::runtime_error.
    std::function<void(std::vector<server::Binding>)> start;
    /// Begins to accept, also on the control socket if there is one.
    std::function<void(const std::string& control_path, Descriptor control, bool must_reload)> serve;
    Gateway::OnStart done;
  };

  Takeover(const Gateway& gateway, Descriptor predecessor, Steps steps);

 private:
  Task<> run();
  Task<> receive_sockets();
  Task<> await_sources() const;
  /// What it lacks to serve all that the old process does, or empty text.
  std::string missing_source() const;
  /// Applies what comes, up to `serve`. Returns whether a reload has been asked for meanwhile.
  Task<bool> receive_state();

  const Gateway& gateway_;
  server::HandoverChannel channel_;
  const Steps steps_;
  /// When the old process gives up.
  Time deadline_;
  std::set<std::string> upstreams_with_endpoints_;
  std::vector<server::Binding> sockets_;
  std::string control_path_;
  Descriptor control_;
  net::TaskHandle task_;
};

}  // namespace tidegate::gateway
