#pragma once

#include <memory>

#include "session.hpp"
#include "tidegate/http/body.hpp"

namespace tidegate::http2 {

/// One HTTP/2 stream: the body that arrives on it, and the body that leaves on it.
class Channel : public net::Link<Channel> {
 public:
  explicit Channel(Session& session) { attach(session); }
  virtual ~Channel() { detach(); }

  // For the session.

  /// Returns false if the header block is so far past its bound that the connection should end.
  bool add_header(std::string_view name, std::string_view value);
  void end_headers(bool ends_stream);
  void add_data(std::string_view bytes);
  void end_data();
  virtual void frame_sent(const nghttp2_frame& frame) = 0;
  virtual void closed(std::uint32_t error_code) = 0;

 protected:
  /// Where the head that is arriving goes.
  virtual http::Headers& head() = 0;
  virtual void pseudo_header(std::string_view name, std::string_view value) = 0;

  /// Returns whether it was the last head, after which any headers are trailers.
  virtual bool head_arrived() = 0;
  virtual void trailers_too_large() = 0;
  virtual void outgoing_moved(std::size_t /*count*/) {}
  virtual void outgoing_failed() = 0;
  virtual net::Job& job() = 0;

  void attach(Session& session) {
    session_ = &session;
    session.channels.push_back(*this);
  }

  /// Makes the session forget this channel.
  void detach();
  void reset(std::uint32_t error_code);

  /// For the frame that starts the outgoing body. Null if there is none.
  const nghttp2_data_provider* provide(http::Body* body);
  void resume_outgoing();
  bool awaits_outgoing() const { return deferred_; }

  http::Piece peek_incoming(net::Job& reader);
  void consume_incoming(std::size_t count);
  /// Returns whether there was any.
  bool discard_incoming();
  void await_incoming(net::Job& reader) { reader_.set(reader); }
  std::size_t buffered_bytes() const {
    return incoming_.capacity() + (trailers_ ? trailers_->text.capacity() : 0);
  }
  void wake_reader() { reader_.wake(); }

  /// Null once the stream has closed.
  Session* session_ = nullptr;
  std::int32_t id_ = 0;
  bool ended_ = false;
  bool oversized_ = false;
  std::uint32_t path_size_ = 0;
  std::unique_ptr<http::Headers> trailers_;

 private:
  ssize_t fill(std::span<char> room, std::uint32_t& flags);

  Buffer incoming_;
  net::Waiter reader_;
  http::Body* outgoing_ = nullptr;
  std::size_t block_size_ = 0;
  bool head_done_ = false;
  bool deferred_ = false;
};

/// The length that a head announces. HTTP/1.1 carries trailers only with chunks, so a head that promises some
/// loses its length.
std::optional<std::uint64_t> take_length(http::Headers& headers, bool has_body);

}  // namespace tidegate::http2
