#include "tidegate/server/child_process.hpp"

#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include "tidegate/base/text.hpp"

namespace tidegate::server {

namespace {

constexpr int handover_fd = 3;

}  // namespace

Descriptor take_handover_socket() {
  const char* text = std::getenv(handover_variable);
  const int fd = parse_number<int>(text != nullptr ? text : "").value_or(-1);
  ::unsetenv(handover_variable);
  return Descriptor(fd >= handover_fd && ::fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 ? fd : -1);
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
  const int error =
      ::posix_spawn(&pid_, arguments.front(), &actions, nullptr, arguments.data(), environment.data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw std::runtime_error(fmt::format("cannot start {}: {}", command.front(), errno_text(error)));
}

void ChildProcess::kill() const {
  if (pid_ > 0) ::kill(pid_, SIGKILL);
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
