#include "tidegate/net/stream.hpp"

#include <array>

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "tidegate/base/text.hpp"
#include "tidegate/net/socket.hpp"
#include "tidegate/net/timer.hpp"
#include "tls_layer.hpp"

namespace tidegate::net {

namespace {

constexpr std::uint32_t input_events = EPOLLIN | EPOLLRDHUP | EPOLLET;

}  // namespace

/// Tries a connect again until it is under way. The kernel has no event for either cause.
class Stream::ConnectRetry final : Job {
 public:
  ConnectRetry(Stream& stream, const SocketAddress& address, ReservedFds reserve)
      : stream_(stream), address_(address), reserve_(reserve) {
    wait();
  }

 private:
  void run() override {
    if (stream_.try_connect(address_, reserve_)) wait();
  }

  void wait() {
    if (stream_.lacks_resources_ && !search_.advance()) return stream_.fail(stream_.error_);
    timer_.set_after(pause_);
    pause_ = std::min<Duration>(2 * pause_, 16ms);
  }

  Stream& stream_;
  SocketAddress address_;
  ReservedFds reserve_;
  DescriptorReclaim search_;
  Duration pause_ = 1ms;
  Timer timer_{*this};
};

/// Keeps the kernel from reporting input until there is that much. It lasts only for a moment, so that a
/// sender which pauses has its bytes passed on.
class Stream::LowWaterMark final : Job {
 public:
  explicit LowWaterMark(Stream& stream) : stream_(stream) {}

  void set(int bytes) {
    if (std::exchange(bytes_, bytes) != bytes)
      ::setsockopt(stream_.socket_.get(), SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes);
    timer_.set_after(longest_delay);
  }

  /// The kernel then reports what has come meanwhile.
  void remove() {
    set(1);
    stream_.low_water_mark_.reset();
  }

 private:
  static constexpr Duration longest_delay = 2ms;

  void run() override {
    if (timer_.expired()) remove();
  }

  Stream& stream_;
  int bytes_ = 1;
  Timer timer_{*this};
};

struct Stream::FlushBatch final : Job {
  void run() override {
    for (Stream* stream : streams) {
      if (stream->tls_ && stream->writable_) stream->tls_->encrypt({});
    }
    for (Stream* stream : streams) {
      stream->flush();
      stream->is_in_batch_ = false;
      stream->owner_->wake();
    }
    streams.clear();
  }

  /// At most one for each job that was ready.
  std::vector<Stream*> streams;
};

Stream::Stream(Descriptor socket, Job& owner) : owner_(&owner), socket_(std::move(socket)) {
  if (!Worker::current().watch(socket_.get(), input_events, *this)) fail(errno);
}

Stream::Stream(const SocketAddress& address, Job& owner, ReservedFds reserve)
    : owner_(&owner), connecting_(true), writable_(false), watching_output_(true) {
  if (try_connect(address, reserve)) connect_retry_ = std::make_unique<ConnectRetry>(*this, address, reserve);
}

Stream::~Stream() {
  if (is_in_batch_) {
    std::erase(Worker::local<FlushBatch>().streams, this);
    if (!broken()) flush();
  }
  if (socket_) Worker::unwatch(socket_.get());
}

bool Stream::try_connect(const SocketAddress& address, ReservedFds reserve) {
  socket_ = start_connect(address, reserve);
  error_ = socket_ && Worker::current().watch(socket_.get(), input_events | EPOLLOUT, *this) ? 0 : errno;
  // Where there is a route, no address means no free port.
  lacks_resources_ = is_shortage(error_) || (error_ == EADDRNOTAVAIL && has_route(address));
  if (error_ == 0) return false;
  socket_.reset();
  if (is_shortage(error_) || error_ == EAGAIN) return true;
  fail(error_);
  return false;
}

void Stream::fail(int error) {
  error_ = error;
  broken_ = peer_closed_ = readable_ = true;
  owner_->wake();
}

void Stream::notify(std::uint32_t events) {
  const bool broke = (events & EPOLLERR) != 0;
  const bool closed = broke || (events & (EPOLLRDHUP | EPOLLHUP)) != 0;
  broken_ |= broke;
  peer_closed_ |= closed;
  readable_ |= closed || (events & EPOLLIN) != 0;
  writable_ |= (events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0;
  if (reads_ahead_) read();
  owner_->wake();
}

void Stream::start_tls(TlsHandle handle) {
  tls_ = std::make_unique<TlsLayer>(*this, std::move(handle));
}

void Stream::abandon_tls() {
  out.append(tls_->ciphertext.view());
  tls_.reset();
  broken_ = error_ != 0;
}

std::string_view Stream::protocol() const {
  return tls_ ? tls_->protocol() : "";
}

Stream::OpenState Stream::open() {
  if (connecting_) {
    if (broken_) {
      socklen_t size = sizeof error_;
      if (error_ == 0) ::getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error_, &size);
      return OpenState::connect_failed;
    }
    if (!writable_) return OpenState::pending;
    connecting_ = false;
  }
  return tls_ ? tls_->handshake() : OpenState::open;
}

Stream::Read Stream::read(std::size_t room) {
  if (tls_) return tls_->read(room);
  if (!readable_) return Read::blocked;
  std::size_t count = 0;
  const Read result = receive(in.prepare(room), count);
  in.commit(count);
  return result;
}

Stream::Read Stream::receive(std::span<char> room, std::size_t& count) {
  if (!readable_) return Read::blocked;
  reads_ahead_ = false;
  if (low_water_mark_) [[unlikely]]
    low_water_mark_->remove();
  const ssize_t result = ::recv(socket_.get(), room.data(), room.size(), 0);
  if (result > 0) {
    count = static_cast<std::size_t>(result);
    // A short read has emptied the socket, and the next bytes bring a new event.
    readable_ = count == room.size() || peer_closed_;
    return Read::some;
  }
  if (result < 0 && errno == EAGAIN) {
    readable_ = false;
    return Read::blocked;
  }
  if (result < 0) error_ = errno;
  peer_closed_ = true;
  broken_ |= error_ != 0;
  return error_ != 0 ? Read::failed : Read::ended;
}

void Stream::write(std::string_view bytes) {
  // Below this, a copy is cheaper than a system call of its own.
  constexpr std::size_t worth_sending = 16 * 1024;
  if (!writable_ || out.size() + bytes.size() < worth_sending) return out.append(bytes);
  if (!tls_) return transmit(out, bytes);
  tls_->encrypt(bytes);
  transmit(tls_->ciphertext, {});
}

bool Stream::flush() {
  if (tls_ && writable_) {
    tls_->encrypt({});
    if (closing_) tls_->send_close_notify();
  }
  Buffer& queued = tls_ ? tls_->ciphertext : out;
  transmit(queued, {});
  return queued.empty() && out.empty() && !pipe_;
}

bool Stream::flush_in_batch() {
  if (is_in_batch_) return false;
  // With more input at hand, the owner and the batch could wake each other for ever.
  if (out.empty() || !writable_ || closing_ || readable_ || !in.empty()) return flush();
  auto& batch = Worker::local<FlushBatch>();
  batch.streams.push_back(this);
  batch.wake();
  is_in_batch_ = true;
  return false;
}

std::size_t Stream::splice_from(Stream& source, std::uint64_t most) {
  if (tls_ || source.tls_ || !source.readable_ || !source.in.empty() || !flush() || write_failed_) return 0;
  pipe_ = KernelPipe::borrow();
  if (!pipe_) return 0;
  // Timeouts see progress only as the pipe is filled, so a slow reader must not have much of it to drain.
  int send_buffer = 0;
  socklen_t size = sizeof send_buffer;
  ::getsockopt(socket_.get(), SOL_SOCKET, SO_SNDBUF, &send_buffer, &size);
  const std::size_t room =
      std::clamp<std::size_t>(send_buffer / 2, Buffer::large_block, KernelPipe::capacity);
  const ssize_t result = ::splice(source.socket_.get(), nullptr, pipe_->write_end.get(), nullptr,
                                  std::min<std::uint64_t>(most, room), SPLICE_F_NONBLOCK);
  if (result > 0) {
    pipe_->held = static_cast<std::size_t>(result);
    source.expect_bulk(pipe_->held, most - pipe_->held);
    return pipe_->held;
  }
  if (result < 0 && errno == EAGAIN) source.readable_ = false;
  // The socket reports its error only once, and the next read must know.
  if (result < 0 && errno != EAGAIN) source.error_ = errno;
  pipe_.reset();
  return 0;
}

std::size_t Stream::splice_from(std::string_view pages) {
  if (tls_ || !flush() || write_failed_) return 0;
  pipe_ = KernelPipe::borrow();
  if (!pipe_) return 0;
  const iovec part{const_cast<char*>(pages.data()), std::min(pages.size(), KernelPipe::capacity)};
  const ssize_t result = ::vmsplice(pipe_->write_end.get(), &part, 1, SPLICE_F_NONBLOCK);
  if (result > 0) return pipe_->held = static_cast<std::size_t>(result);
  pipe_.reset();
  return 0;
}

void Stream::expect_bulk(std::size_t just_read, std::uint64_t to_come) {
  constexpr std::size_t least = 16 * 1024;
  constexpr std::uint64_t most = 512 * 1024;
  if (to_come < least) {
    if (low_water_mark_) low_water_mark_->remove();
  } else if (low_water_mark_ || just_read >= least) {
    if (!low_water_mark_) low_water_mark_ = std::make_unique<LowWaterMark>(*this);
    low_water_mark_->set(static_cast<int>(std::min(to_come, most)));
  }
}

void Stream::transmit_spliced() {
  while (pipe_->held > 0 && writable_ && !write_failed_) {
    const ssize_t result =
        ::splice(pipe_->read_end.get(), nullptr, socket_.get(), nullptr, pipe_->held, SPLICE_F_NONBLOCK);
    if (result > 0) {
      pipe_->held -= static_cast<std::size_t>(result);
    } else {
      errno == EAGAIN ? await_room() : fail_to_write();
    }
  }
  if (pipe_->held == 0 || write_failed_) pipe_.reset();
}

void Stream::fail_to_write() {
  // What the peer sent before it closed can still be read. EPIPE follows an orderly close.
  if (errno != EPIPE) error_ = errno;
  write_failed_ = readable_ = peer_closed_ = true;
}

void Stream::transmit(Buffer& queued, std::string_view more) {
  if (pipe_) transmit_spliced();
  if (write_failed_) return queued.clear();
  if (!writable_ || queued.size() + more.size() == 0) return queued.append(more);
  const int flags = MSG_NOSIGNAL | (closing_ ? MSG_MORE : 0);
  const std::string_view first = queued.view();
  std::array<iovec, 2> parts{
      {{const_cast<char*>(first.data()), first.size()}, {const_cast<char*>(more.data()), more.size()}}};
  const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  const ssize_t result = more.empty() ? ::send(socket_.get(), first.data(), first.size(), flags)
                                      : ::sendmsg(socket_.get(), &message, flags);
  if (result < 0 && errno != EAGAIN) {
    fail_to_write();
    return queued.clear();
  }
  const auto sent = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  queued.consume(std::min(sent, first.size()));
  queued.append(more.substr(sent - std::min(sent, first.size())));
  if (!queued.empty()) await_room();
}

Time Stream::last_drained() {
  const int before = unsent_;
  if (::ioctl(socket_.get(), SIOCOUTQNSD, &unsent_) == 0 && unsent_ < before) drained_at_ = now();
  return drained_at_;
}

bool Stream::has_unsent() const {
  int unsent = 0;
  return !broken() && ::ioctl(socket_.get(), SIOCOUTQNSD, &unsent) == 0 && unsent > 0;
}

bool Stream::ended_abruptly() const {
  return tls_ && tls_->met_end_of_socket();
}

void Stream::await_room() {
  writable_ = false;
  ::ioctl(socket_.get(), SIOCOUTQNSD, &unsent_);
  if (!std::exchange(watching_output_, true) &&
      !Worker::current().rewatch(socket_.get(), input_events | EPOLLOUT, *this))
    fail(errno);
}

bool Stream::tls_failed() const {
  return tls_ && !tls_->error().empty();
}

std::string Stream::error() const {
  if (tls_failed()) return "TLS: " + tls_->error();
  return error_ != 0 ? errno_text(error_) : "the connection closed";
}

void Stream::expect_close() {
  closing_ = true;
}

void Stream::send_expected_close() {
  if (closing_ && !broken()) ::shutdown(socket_.get(), SHUT_WR);
}

void Stream::end_output() {
  closing_ = true;
  flush();
  ::shutdown(socket_.get(), SHUT_WR);
}

std::size_t Stream::held_bytes(SocketBuffers sockets) const {
  const std::size_t own = sizeof *this + in.capacity() + out.capacity() + (tls_ ? tls_->held_bytes() : 0);
  if (sockets == SocketBuffers::ignored) return own;
  return own + socket_buffer_bytes(socket_.get()) + (pipe_ ? pipe_->held : 0);
}

void Stream::abort() {
  broken_ = true;
  const linger at_once{1, 0};
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

}  // namespace tidegate::net
