#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "tidegate/base/buffer.hpp"
#include "tidegate/base/descriptor.hpp"
#include "tidegate/net/address.hpp"
#include "tidegate/net/descriptors.hpp"
#include "tidegate/net/kernel_pipe.hpp"
#include "tidegate/net/socket.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::net {

class TlsLayer;
struct TlsHandle;
struct PeerCertificate;

/// A connection, plain or TLS, that never blocks. It wakes its owner when there may be more to do.
class Stream final : Watcher {
 public:
  enum class Read { some, blocked, ended, failed };
  enum class OpenState { pending, open, connect_failed, tls_failed };

  /// Takes an accepted socket.
  Stream(Descriptor socket, Job& owner);

  /// Starts to connect. It waits out a Unix socket's full backlog, and closes idle connections for a
  /// descriptor.
  Stream(const SocketAddress& address, Job& owner, ReservedFds reserve);

  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  void set_owner(Job& owner) { owner_ = &owner; }

  /// Takes whatever is in `in` as the start of the handshake.
  void start_tls(TlsHandle handle);
  /// After a failed handshake, goes on as a plain stream, with what is unsent of the alert in `out`.
  void abandon_tls();
  bool is_tls() const { return tls_ != nullptr; }

  /// The protocol that ALPN negotiated.
  std::string_view protocol() const;
  /// Null unless this is the server, and the handshake has verified one.
  const PeerCertificate* client_certificate() const { return client_certificate_.get(); }

  /// Advances the connect and the handshake.
  OpenState open();

  /// Whether the connect is delayed, or has failed, because this host is out of resources.
  bool lacks_resources() const { return lacks_resources_; }

  /// Adds to `in`. It makes a system call only if epoll has reported the socket readable.
  Read read(std::size_t room = Buffer::small_block);

  /// Whether anything has happened since a read last found nothing.
  bool has_input() const { return readable_; }
  /// Makes the next read ask the kernel, whatever epoll has reported.
  void assume_input() { readable_ = true; }

  /// Has the next input added to `in` before any job runs. Reads that follow each other find the kernel's
  /// code in the CPU's caches.
  void read_ahead() { reads_ahead_ = !tls_; }

  /// Queues the bytes. Large ones go straight to the socket, and only what it refuses is copied.
  void write(std::string_view bytes);

  /// Queues up to `most` bytes that wait in the source's socket, without copying them. Returns how many,
  /// which is 0 if they must be read instead.
  std::size_t splice_from(Stream& source, std::uint64_t most);
  /// The same for bytes in memory. The kernel refers to their pages until the peer has read them, so those
  /// must be unmapped and never overwritten.
  std::size_t splice_from(std::string_view pages);
  /// Returns whether all that was queued has left. If not, the owner is woken when more can.
  bool flush();
  /// The same, but it may wait for the jobs that are ready, so that their sends follow each other too.
  bool flush_in_batch();

  /// Whether the socket is full, so that further writes only pile up.
  bool congested() const { return !writable_; }
  /// When a congested socket was last found to have sent some of what it holds. It asks the kernel.
  Time last_drained();
  /// Whether the kernel holds bytes that a close would leave it to send. It asks the kernel.
  bool has_unsent() const;
  /// Whether TLS ended without close_notify, so that what came before may have been cut short.
  bool ended_abruptly() const;
  bool write_failed() const { return write_failed_; }

  /// Whether the peer has closed its sending side, even if bytes before that are unread.
  bool peer_closed() const { return peer_closed_; }
  bool broken() const { return broken_ || write_failed_; }

  /// Whether TLS, and not the socket under it, failed.
  bool tls_failed() const;
  std::string error() const;

  /// Tells the peer that nothing more follows.
  void end_output();

  /// Says that the next flush is the last, so that its bytes and the close can share a packet.
  void expect_close();
  /// Sends that packet now, if `expect_close` has held it back.
  void send_expected_close();

  /// Makes the close a reset, which no peer can take for the end of a message.
  void abort();

  /// An estimate of the memory that closing it would free.
  std::size_t held_bytes(SocketBuffers sockets) const;

  Buffer in;
  Buffer out;

 private:
  friend TlsLayer;
  class ConnectRetry;
  class LowWaterMark;
  struct FlushBatch;

  /// Returns whether another try may succeed.
  bool try_connect(const SocketAddress& address, ReservedFds reserve);

  void notify(std::uint32_t events) override;
  Read receive(std::span<char> room, std::size_t& count);
  void transmit(Buffer& queued, std::string_view more);
  void transmit_spliced();
  /// While a body flows fast, the owner is woken for large parts of what is still to come.
  void expect_bulk(std::size_t just_read, std::uint64_t to_come);
  void fail_to_write();
  void await_room();
  void fail(int error);

  Job* owner_;
  std::unique_ptr<TlsLayer> tls_;
  std::unique_ptr<const PeerCertificate> client_certificate_;
  std::unique_ptr<ConnectRetry> connect_retry_;
  std::unique_ptr<LowWaterMark> low_water_mark_;
  /// Spliced bytes, which come before those in `out`.
  KernelPipe::Borrowed pipe_;
  Descriptor socket_;
  int error_ = 0;
  int unsent_ = 0;
  Time drained_at_{};
  bool connecting_ = false;
  bool lacks_resources_ = false;
  bool readable_ = false;
  bool writable_ = true;
  bool watching_output_ = false;
  bool peer_closed_ = false;
  bool broken_ = false;
  bool write_failed_ = false;
  bool closing_ = false;
  bool reads_ahead_ = false;
  bool is_in_batch_ = false;
};

}  // namespace tidegate::net
