#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "tidegate/server/bindings.hpp"

namespace tidegate::gateway {

/// What ties a gateway to the process that it is the whole of.
struct Process {
  /// What an upgrade starts. Empty if there can be none.
  std::vector<std::string> command;
  std::vector<server::Binding> activated_sockets;
  /// To the process that has started this one in an upgrade.
  std::shared_ptr<Descriptor> predecessor;
  /// These three run on the gateway's worker: when it serves in place of its predecessor, when the process
  /// with this id serves in its place, and when the drain after that is over.
  std::function<void()> on_taken_over;
  std::function<void(int)> on_replaced;
  std::function<void()> on_drained;
};

struct UpgradeResult {
  bool ok() const { return errors.empty(); }

  std::vector<std::string> errors;
  /// Whether it was not even tried.
  bool is_refused = false;
  /// Of the new process.
  int pid = 0;
  std::string version;
};

}  // namespace tidegate::gateway
