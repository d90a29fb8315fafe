#pragma once

#include <string>

#include <openssl/bio.h>

#include "tidegate/net/stream.hpp"
#include "tidegate/net/tls_context.hpp"

namespace tidegate::net {

/// The TLS of a Stream. OpenSSL reads from the socket, but writes into `ciphertext`, so that a write never
/// has to be repeated and many records leave in one system call.
class TlsLayer {
 public:
  TlsLayer(Stream& stream, TlsHandle handle);
  TlsLayer(const TlsLayer&) = delete;
  TlsLayer& operator=(const TlsLayer&) = delete;
  ~TlsLayer();

  Stream::OpenState handshake();
  Stream::Read read(std::size_t room);

  /// Encrypts what the stream has queued, and then `more`.
  void encrypt(std::string_view more);
  void send_close_notify();
  std::string_view protocol() const;
  const std::string& error() const { return error_; }
  std::size_t held_bytes() const;

  bool met_end_of_socket() const { return met_end_of_socket_; }

  Buffer ciphertext;

 private:
  static const BIO_METHOD* bio_method();
  int feed(BIO* bio, std::span<char> room);
  void seal(std::string_view bytes);
  void forget_session_if_resuming();
  Stream::Read outcome(int result);

  Stream& stream_;
  TlsHandle handle_;
  Buffer early_input_;
  std::string error_;
  bool met_end_of_socket_ = false;
  bool failed_ = false;
};

}  // namespace tidegate::net
