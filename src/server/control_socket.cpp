#include "tidegate/server/control_socket.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "tidegate/base/hash.hpp"
#include "tidegate/base/text.hpp"
#include "tidegate/net/socket.hpp"

namespace tidegate::server {

namespace {

namespace fs = std::filesystem;

// The systemd unit's RuntimeDirectory. No variable moves either folder, since a command may not share the
// gateway's environment.
constexpr const char* service_folder = "/run/tidegate";

fs::path user_folder() {
  return fmt::format("/tmp/tidegate-{}", ::geteuid());
}

std::string socket_name(const fs::path& config) {
  return fmt::format("{:016x}.sock", hash64(fs::absolute(config).lexically_normal().string()));
}

/// Whether it is a real folder in which no other user can put a socket.
bool is_own(const fs::path& folder) {
  struct stat status {};
  return ::lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == ::geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

fs::path own_folder() {
  if (is_own(service_folder)) return service_folder;
  fs::path folder = user_folder();
  if (::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST)
    throw std::runtime_error(fmt::format("cannot make {}: {}", folder.string(), errno_text(errno)));
  if (!is_own(folder)) throw std::runtime_error(folder.string() + " is not this user's alone");
  return folder;
}

}  // namespace

ControlSocket::ControlSocket(const fs::path& config)
    : path_(own_folder() / socket_name(config)),
      socket_(std::make_shared<Descriptor>(net::listen_at(path_))) {}

ControlSocket::~ControlSocket() {
  if (!path_.empty()) ::unlink(path_.c_str());
}

std::optional<fs::path> ControlSocket::find(const fs::path& config) {
  std::vector<fs::path> folders{service_folder};
  if (is_own(user_folder())) folders.push_back(user_folder());
  for (const fs::path& folder : folders) {
    fs::path path = folder / socket_name(config);
    if (net::start_connect(net::SocketAddress(path.string()), net::ReservedFds::may_use)) return path;
  }
  return std::nullopt;
}

}  // namespace tidegate::server
