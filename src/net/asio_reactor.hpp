#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

namespace tidegate::net {

/// The io_context of a worker that has Asio timers, sockets or signals. It waits for those and for the
/// worker's own epoll set.
class AsioReactor final : public boost::asio::io_context {
 public:
  /// Throws std::exception if there are no descriptors for it.
  explicit AsioReactor(int worker_epoll);
  ~AsioReactor();

  /// Returns once an operation has completed, the worker's epoll set has events, or the time is up. -1 is no
  /// limit.
  void wait(int timeout_ms);
  /// Destroys the handlers of all pending operations. I/O objects may still be destroyed afterwards.
  void drop_operations() { shutdown(); }

 private:
  boost::asio::posix::stream_descriptor worker_epoll_;
  bool watches_worker_ = false;
};

}  // namespace tidegate::net
