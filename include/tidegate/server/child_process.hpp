#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "tidegate/base/descriptor.hpp"

namespace tidegate::server {

/// Names the descriptor over which a new process reaches the one that has started it.
inline constexpr const char* handover_variable = "TIDEGATE_HANDOVER_FD";

/// The descriptor that it names, if any. It clears the variable, so it must come before any thread starts.
Descriptor take_handover_socket();

/// The new process of an upgrade. It shares the standard streams, the environment and `socket`, and no more.
class ChildProcess {
 public:
  /// Throws std::runtime_error.
  ChildProcess(std::vector<std::string> command, const Descriptor& socket);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { kill(); }

  void kill() const;
  /// Lets it outlive this object.
  void release() { pid_ = 0; }
  /// As in "exited with 1". Nothing while it runs.
  const std::optional<std::string>& ending();

 private:
  /// 0 once it has ended or been released.
  pid_t pid_ = 0;
  std::optional<std::string> ending_;
};

}  // namespace tidegate::server
