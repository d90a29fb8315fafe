#pragma once

#include <functional>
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

/// systemd does not wait for the end of a main process that was another's child when it was named. So the new
/// process forks, and leaves a parent that only passes on how it ends. It must come before any thread starts.
/// The result ends that parent, and waits until the service manager has adopted the process.
std::function<void()> fork_from_temporary_parent();

/// The new process of an upgrade, in a process group of its own. It shares the standard streams, the
/// environment and `socket`, and no more.
class ChildProcess {
 public:
  /// Throws std::runtime_error.
  ChildProcess(std::vector<std::string> command, const Descriptor& socket);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// To the whole group.
  void signal(int number) const;
  /// Lets the group outlive this object.
  void release();
  /// As in "exited with 1". Nothing while it runs.
  const std::optional<std::string>& ending();

 private:
  /// 0 once it has ended or been released.
  pid_t pid_ = 0;
  std::optional<std::string> ending_;
};

}  // namespace tidegate::server
