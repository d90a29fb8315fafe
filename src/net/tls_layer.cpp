#include "tls_layer.hpp"

#include <openssl/ssl.h>

#include "tidegate/net/openssl.hpp"

namespace tidegate::net {

using Read = Stream::Read;

TlsLayer::TlsLayer(Stream& stream, TlsHandle handle)
    : stream_(stream), handle_(std::move(handle)), early_input_(std::move(stream.in)) {
  BIO* bio = BIO_new(bio_method());
  if (bio == nullptr) throw std::bad_alloc();
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(handle_.ssl.get(), bio, bio);
}

TlsLayer::~TlsLayer() {
  if (SSL_in_init(handle_.ssl.get()) == 1 && SSL_in_before(handle_.ssl.get()) == 0)
    forget_session_if_resuming();
}

// Some servers fail or hang on a session that they no longer know, where they should start afresh.
void TlsLayer::forget_session_if_resuming() {
  if (handle_.resuming != nullptr) std::exchange(handle_.resuming, nullptr)->forget_session();
}

const BIO_METHOD* TlsLayer::bio_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream");
    BIO_meth_set_read(made, [](BIO* bio, char* data, int size) {
      return static_cast<TlsLayer*>(BIO_get_data(bio))->feed(bio, {data, static_cast<std::size_t>(size)});
    });
    BIO_meth_set_write(made, [](BIO* bio, const char* data, int size) {
      static_cast<TlsLayer*>(BIO_get_data(bio))->ciphertext.append({data, static_cast<std::size_t>(size)});
      return size;
    });
    BIO_meth_set_ctrl(made, [](BIO* bio, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH ||
             (command == BIO_CTRL_EOF && BIO_test_flags(bio, BIO_FLAGS_IN_EOF) != 0);
    });
    return made;
  }();
  return method;
}

int TlsLayer::feed(BIO* bio, std::span<char> room) {
  BIO_clear_retry_flags(bio);
  std::size_t count = 0;
  if (!early_input_.empty()) {
    count = early_input_.view().copy(room.data(), room.size());
    early_input_.consume(count);
    return static_cast<int>(count);
  }
  const Read result = stream_.receive(room, count);
  if (result == Read::blocked) BIO_set_retry_read(bio);
  met_end_of_socket_ = result == Read::ended;
  if (met_end_of_socket_) BIO_set_flags(bio, BIO_FLAGS_IN_EOF);
  return result == Read::blocked || result == Read::failed ? -1 : static_cast<int>(count);
}

Read TlsLayer::outcome(int result) {
  const SSL* ssl = handle_.ssl.get();
  const int error = SSL_get_error(ssl, result);
  if (error == SSL_ERROR_WANT_READ) return Read::blocked;
  forget_session_if_resuming();
  stream_.peer_closed_ = true;
  if (error == SSL_ERROR_ZERO_RETURN) return Read::ended;
  if (error == SSL_ERROR_SSL && error_.empty()) {
    const long verify_result = SSL_get_verify_result(ssl);
    error_ = take_openssl_error();
    if (verify_result != X509_V_OK) error_.append(": ").append(X509_verify_cert_error_string(verify_result));
  }
  ERR_clear_error();
  failed_ = stream_.broken_ = true;
  return Read::failed;
}

Stream::OpenState TlsLayer::handshake() {
  ERR_clear_error();
  const int result = SSL_do_handshake(handle_.ssl.get());
  const bool waiting = result != 1 && outcome(result) == Read::blocked;
  stream_.transmit(ciphertext, {});
  if (result != 1) return waiting ? Stream::OpenState::pending : Stream::OpenState::tls_failed;
  const SSL* ssl = handle_.ssl.get();
  if (const X509* proved = SSL_get0_peer_certificate(ssl); proved != nullptr && SSL_is_server(ssl) == 1)
    stream_.client_certificate_ = std::make_unique<PeerCertificate>(PeerCertificate::of(*proved));
  return Stream::OpenState::open;
}

Read TlsLayer::read(std::size_t room) {
  // A failure that came after data is reported now. OpenSSL would call it an orderly end.
  if (failed_) return Read::failed;
  SSL* ssl = handle_.ssl.get();
  const auto may_have_more = [&] {
    return stream_.readable_ || !early_input_.empty() || SSL_has_pending(ssl) == 1 || stream_.peer_closed_;
  };
  if (!may_have_more()) return Read::blocked;
  const std::span<char> space = stream_.in.prepare(room);
  std::size_t total = 0;
  const std::size_t queued = ciphertext.size();
  Read state = Read::some;
  do {
    const int count = SSL_read(ssl, space.data() + total, static_cast<int>(space.size() - total));
    if (count <= 0) state = outcome(count);
    total += std::max(count, 0);
    // Under TLS 1.3, only data shows that the server has accepted the handshake.
    if (count > 0) handle_.resuming = nullptr;
  } while (state == Read::some && total < space.size() && may_have_more());
  stream_.in.commit(total);
  // Reading can call for an answer, such as the refusal to renegotiate, and a peer might never take them.
  if (ciphertext.size() > queued) {
    constexpr std::size_t max_unsent = 1024 * 1024;
    stream_.transmit(ciphertext, {});
    stream_.broken_ |= ciphertext.size() > max_unsent;
    if (ciphertext.size() > max_unsent) return Read::failed;
  }
  return total > 0 ? Read::some : state;
}

void TlsLayer::encrypt(std::string_view more) {
  Buffer& queued = stream_.out;
  if (!queued.empty()) {
    // A head shares its record with the start of the body.
    const std::string_view filler =
        more.substr(0, SSL3_RT_MAX_PLAIN_LENGTH - queued.size() % SSL3_RT_MAX_PLAIN_LENGTH);
    queued.append(filler);
    more.remove_prefix(filler.size());
    seal(queued.view());
    queued.clear();
  }
  seal(more);
}

void TlsLayer::seal(std::string_view bytes) {
  if (bytes.empty() || SSL_write(handle_.ssl.get(), bytes.data(), static_cast<int>(bytes.size())) > 0) return;
  ERR_clear_error();
  stream_.write_failed_ = true;
}

void TlsLayer::send_close_notify() {
  if (failed_ || (SSL_get_shutdown(handle_.ssl.get()) & SSL_SENT_SHUTDOWN) != 0) return;
  if (SSL_shutdown(handle_.ssl.get()) < 0) ERR_clear_error();
}

std::size_t TlsLayer::held_bytes() const {
  // OpenSSL does not say. It has buffers for two records while it shakes hands, and one for a part of a
  // record.
  constexpr std::size_t state = 14 * 1024;
  const SSL* ssl = handle_.ssl.get();
  const std::size_t records = SSL_in_init(ssl) == 1 ? 2 : SSL_has_pending(ssl);
  return state + records * SSL3_RT_MAX_PACKET_SIZE + early_input_.capacity() + ciphertext.capacity();
}

std::string_view TlsLayer::protocol() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(handle_.ssl.get(), &name, &size);
  return {reinterpret_cast<const char*>(name), size};
}

}  // namespace tidegate::net
