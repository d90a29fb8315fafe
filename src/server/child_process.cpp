#include "tidegate/server/child_process.hpp"

#include <csignal>
#include <cstring>
#include <thread>

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tidegate/base/environment.hpp"
#include "tidegate/base/text.hpp"
#include "tidegate/base/time.hpp"

namespace tidegate::server {

namespace {

constexpr int handover_fd = 3;

[[noreturn]] void end_as(pid_t child) {
  // The old process learns of the child's end from this socket.
  ::close(handover_fd);
  int status = 0;
  ::waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) {
    // The child has left its own core dump.
    ::prctl(PR_SET_DUMPABLE, 0);
    std::signal(WTERMSIG(status), SIG_DFL);
    std::raise(WTERMSIG(status));
  }
  std::_Exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

}  // namespace

Descriptor take_handover_socket() {
  const int fd = take_number_from_environment(handover_variable).value_or(-1);
  return Descriptor(fd >= handover_fd && ::fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 ? fd : -1);
}

std::function<void()> fork_from_temporary_parent() {
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) throw std::runtime_error("cannot fork: " + errno_text(errno));
  if (child > 0) end_as(child);
  return [parent] {
    if (::getppid() == parent) ::kill(parent, SIGKILL);
    while (::getppid() == parent) std::this_thread::sleep_for(100us);
  };
}

ChildProcess::ChildProcess(std::vector<std::string> command, const Descriptor& socket) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::string setting = fmt::format("{}={}", handover_variable, handover_fd);
  std::vector<char*> environment{setting.data()};
  for (char** entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
  environment.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, socket.get(), handover_fd);
  // A library's descriptors may lack FD_CLOEXEC.
  ::posix_spawn_file_actions_addclosefrom_np(&actions, handover_fd + 1);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error =
      ::posix_spawn(&pid_, arguments.front(), &actions, &attributes, arguments.data(), environment.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw std::runtime_error(fmt::format("cannot start {}: {}", command.front(), errno_text(error)));
}

ChildProcess::~ChildProcess() {
  signal(SIGKILL);
}

void ChildProcess::signal(int number) const {
  if (pid_ > 0) ::kill(-pid_, number);
}

void ChildProcess::release() {
  // Its temporary parent has ended by now.
  ending();
  pid_ = 0;
  if (!ending_) ending_ = "was left to run";
}

const std::optional<std::string>& ChildProcess::ending() {
  int status = 0;
  const pid_t ended = pid_ > 0 ? ::waitpid(pid_, &status, WNOHANG) : 0;
  if (ended == 0) return ending_;
  pid_ = 0;
  return ending_ = ended < 0             ? "ended"
                   : WIFSIGNALED(status) ? fmt::format("was ended by signal {} ({})", WTERMSIG(status),
                                                       ::strsignal(WTERMSIG(status)))
                                         : fmt::format("exited with {}", WEXITSTATUS(status));
}

}  // namespace tidegate::server
