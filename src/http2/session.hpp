#pragma once

#include <memory>
#include <string>
#include <vector>

#include <nghttp2/nghttp2.h>

#include "closed_streams.hpp"
#include "tidegate/http/message.hpp"
#include "tidegate/net/stream.hpp"

namespace tidegate::http2 {

class Channel;

/// The pseudo-headers and headers of one frame, as nghttp2 takes them. One list is in use at a time.
class HeaderList {
 public:
  HeaderList() { pairs_.clear(); }

  void add(std::string_view name, std::string_view value);
  void add(const http::Headers& headers);
  const nghttp2_nv* data() const { return pairs_.data(); }
  std::size_t size() const { return pairs_.size(); }

 private:
  static std::vector<nghttp2_nv>& scratch();
  std::vector<nghttp2_nv>& pairs_ = scratch();
};

/// nghttp2 over a stream: what a client's and an endpoint's connection have in common.
class Session {
 public:
  enum class Role { server, client };

  static constexpr std::uint32_t max_streams = 128;
  /// What a stream may buffer. The connection's window is reopened at once, so that one stream stalls no
  /// other.
  static constexpr std::uint32_t stream_window = 256 * 1024;

  class Owner {
   public:
    /// A client has opened a stream.
    virtual void accept(std::int32_t /*id*/) {}
    virtual net::Job& job() = 0;

   protected:
    ~Owner() = default;
  };

  Session(Role role, Owner& owner, std::size_t max_header_size);

  nghttp2_session* get() const { return session_.get(); }
  std::size_t max_header_size() const { return max_header_size_; }

  /// Asks for the queued frames to be sent.
  void schedule_send() { owner_.job().wake(); }

  // Each returns false once the connection is beyond use.
  bool receive(net::Stream& stream);
  bool send(net::Stream& stream);

  bool finished() const {
    return nghttp2_session_want_read(get()) == 0 && nghttp2_session_want_write(get()) == 0;
  }

  /// How the peer broke the protocol, if it did.
  const std::string& violation() const { return violation_; }

  /// Grows with each read from the peer.
  std::uint64_t reads() const { return reads_; }

  /// How many streams the peer allows at once. Nothing until it has said so.
  std::optional<std::uint32_t> stream_limit() const;

  /// An estimate, without the channels.
  std::size_t held_bytes() const;

  net::LinkedList<Channel> channels;
  /// When a server last ended a reply, or else when the session began.
  Time last_reply_at = net::now();

 private:
  static const nghttp2_session_callbacks* callbacks();
  Channel* channel(std::int32_t id) const;

  int on_frame(const nghttp2_frame& frame);
  void on_frame_sent(const nghttp2_frame& frame);
  bool allows_control_frame();

  Owner& owner_;
  std::unique_ptr<nghttp2_session, decltype(&nghttp2_session_del)> session_{nullptr, nghttp2_session_del};
  std::size_t max_header_size_;
  std::string violation_;
  std::uint64_t reads_ = 0;
  Time control_frames_paid_until_{};
  ClosedStreams closed_streams_;
  Role role_;
  bool has_settings_ = false;
};

}  // namespace tidegate::http2
