// Passes bytes between each client and its own connection to the backend, and parses nothing.
// What it costs is the least that a proxy on epoll can.

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace {

int checked(int result, const char* call) {
  if (result >= 0) return result;
  std::perror(call);
  std::exit(1);
}

/// Zero if the text is not a port.
std::uint16_t parse_port(std::string_view text) {
  std::uint16_t port = 0;
  return std::from_chars(text.begin(), text.end(), port).ptr == text.end() ? port : 0;
}

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

void enable(int fd, int level, int option) {
  const int on = 1;
  checked(setsockopt(fd, level, option, &on, sizeof on), "setsockopt");
}

int new_socket(int flags) {
  const int fd = checked(socket(AF_INET, SOCK_STREAM | flags, 0), "socket");
  enable(fd, IPPROTO_TCP, TCP_NODELAY);  // Accepted sockets inherit it.
  return fd;
}

class Relay {
 public:
  Relay(const sockaddr_in& own, const sockaddr_in& backend) : backend_(backend) {
    enable(listener_, SOL_SOCKET, SO_REUSEADDR);
    checked(bind(listener_, reinterpret_cast<const sockaddr*>(&own), sizeof own), "bind");
    checked(listen(listener_, SOMAXCONN), "listen");
    watch(listener_);
  }

  [[noreturn]] void run() {
    std::array<epoll_event, 256> events{};
    for (;;) {
      const int count = epoll_wait(epoll_, events.data(), static_cast<int>(events.size()), -1);
      if (count < 0 && errno != EINTR) checked(count, "epoll_wait");
      for (int index = 0; index < count; ++index) {
        const epoll_event& event = events[index];
        if (event.data.fd == listener_)
          accept_clients();
        else if (partners_[event.data.fd] != closed)
          pass_on(event.data.fd, (event.events & EPOLLRDHUP) != 0);
      }
    }
  }

 private:
  static constexpr int closed = -1;

  void watch(int fd) {
    epoll_event event{.events = EPOLLIN | EPOLLRDHUP | EPOLLET, .data = {.fd = fd}};
    checked(epoll_ctl(epoll_, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
    if (fd >= std::ssize(partners_)) partners_.resize(fd + 1, closed);
  }

  void accept_clients() {
    for (int client = 0; (client = accept(listener_, nullptr, nullptr)) >= 0;) {
      const int upstream = new_socket(0);
      checked(connect(upstream, reinterpret_cast<const sockaddr*>(&backend_), sizeof backend_), "connect");
      watch(client);
      watch(upstream);
      partners_[client] = upstream;
      partners_[upstream] = client;
    }
  }

  void pass_on(int from, bool is_ending) {
    const int to = partners_[from];
    for (;;) {
      const ssize_t size = recv(from, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
      if (size < 0 && errno == EAGAIN) return;
      // The send may block, which saves keeping a queue. A small message never has to wait.
      if (size <= 0 || send(to, buffer_.data(), size, MSG_NOSIGNAL) != size) break;
      // A short read has emptied the socket, but an end that came with it gets no event of its own.
      if (size < std::ssize(buffer_) && !is_ending) return;
    }
    for (const int fd : {from, to}) {
      close(fd);
      partners_[fd] = closed;
    }
  }

  sockaddr_in backend_;
  int epoll_ = checked(epoll_create1(0), "epoll_create1");
  int listener_ = new_socket(SOCK_NONBLOCK);
  std::vector<int> partners_;  // By descriptor.
  std::array<char, 16384> buffer_{};
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3 || parse_port(argv[1]) == 0 || parse_port(argv[2]) == 0) {
    std::fputs("Usage: relay LISTEN_PORT BACKEND_PORT\n", stderr);
    return 2;
  }
  Relay(loopback(parse_port(argv[1])), loopback(parse_port(argv[2]))).run();
}
