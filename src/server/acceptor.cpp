#include "tidegate/server/acceptor.hpp"

#include <poll.h>
#include <sys/epoll.h>

#include "tidegate/base/log.hpp"
#include "tidegate/base/text.hpp"

namespace tidegate::server {

namespace {

// Few enough that a flood of connections does not starve those that are open.
constexpr int accepts_per_turn = 32;
constexpr Duration pause_when_exhausted = 50ms;

// In a brief shortage, a client that is connected is worth more than one that is not yet.
constexpr Duration wait_before_closing_clients = 2s;

}  // namespace

Acceptor::Acceptor(std::shared_ptr<Descriptor> socket, net::ReservedFds reserve, OnAccept on_accept)
    : socket_(std::move(socket)), reserve_(reserve), on_accept_(std::move(on_accept)) {
  watch();
}

Acceptor::~Acceptor() {
  net::Worker::unwatch(socket_->get());
}

void Acceptor::watch() {
  pause_.clear();
  if (!net::Worker::current().watch(socket_->get(), EPOLLIN | EPOLLEXCLUSIVE, *this))
    pause_.set_after(pause_when_exhausted);
}

void Acceptor::run() {
  if (pause_.is_set()) return watch();
  for (int i = 0; i < accepts_per_turn && accept_one() && has_waiting(); ++i) {
  }
}

void Acceptor::accept_waiting() {
  for (int i = 0; i < SOMAXCONN && accept_one(); ++i) {
  }
}

bool Acceptor::accept_one() {
  if (reserve_ == net::ReservedFds::may_not_use && !net::descriptor_is_free(socket_->get())) {
    pause(EMFILE);
    return false;
  }
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  Descriptor socket(
      ::accept4(socket_->get(), reinterpret_cast<sockaddr*>(&peer), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (socket) {
    // The first to get a reserved descriptor is served. It starts the checks that keep the others out.
    net::is_reserved(socket.get());
    on_accept_(std::move(socket), net::Ip::of(reinterpret_cast<const sockaddr&>(peer)));
    return true;
  }
  if (errno == EAGAIN) short_since_ = never;
  if (net::is_shortage(errno)) pause(errno);
  return false;
}

// Cheaper than an accept that fails, for which the kernel makes a socket and destroys it.
bool Acceptor::has_waiting() {
  pollfd waiting{socket_->get(), POLLIN, 0};
  if (::poll(&waiting, 1, 0) != 0) return true;
  short_since_ = never;
  return false;
}

void Acceptor::pause(int error) {
  if (!has_waiting()) return;
  short_since_ = std::min(short_since_, net::now());
  if (net::now() - short_since_ >= wait_before_closing_clients)
    net::close_idle_connections(net::IdleKind::client_connections);
  static log::Throttle throttle;
  if (throttle.allows(net::now())) log::warn("cannot accept connections for now: {}", errno_text(error));
  net::close_idle_connections(net::IdleKind::upstream_connections);
  // The socket stays readable, so watching it would spin.
  net::Worker::unwatch(socket_->get());
  pause_.set_after(pause_when_exhausted);
}

}  // namespace tidegate::server
