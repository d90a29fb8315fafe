#include "session.hpp"

#include <array>

#include "channel.hpp"
#include "memory.hpp"

namespace tidegate::http2 {

namespace {

Session& session_of(void* user_data) {
  return *static_cast<Session*>(user_data);
}
std::string_view text_of(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}
std::uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.empty() ? "" : text.data()));
}

// Frames that carry no request: a burst of 10,000, then 1,000 a second. A busy gRPC client cancels far fewer.
constexpr std::uint64_t control_frame_burst = 10'000;
constexpr std::uint64_t control_frames_per_second = 1000;

}  // namespace

std::vector<nghttp2_nv>& HeaderList::scratch() {
  thread_local std::vector<nghttp2_nv> pairs;
  return pairs;
}

void HeaderList::add(std::string_view name, std::string_view value) {
  pairs_.push_back({bytes_of(name), bytes_of(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
}

void HeaderList::add(const http::Headers& headers) {
  for (const http::Header& header : headers) {
    if (header.field == http::Field::host) continue;
    // Joined or filled-in values can end in a space, for which a peer would reset the stream.
    add(header.name, trim(header.value));
    // An id never comes again, and would only push useful entries out of the table.
    if (header.field == http::Field::x_request_id) pairs_.back().flags = NGHTTP2_NV_FLAG_NO_INDEX;
  }
}

Session::Session(Role role, Owner& owner, std::size_t max_header_size)
    : owner_(owner), max_header_size_(max_header_size), role_(role) {
  nghttp2_option* options = nullptr;
  if (nghttp2_option_new(&options) != 0) throw std::bad_alloc();
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  // Such values are trimmed instead, as HTTP/1.1's are. gRPC libraries send them.
  nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
  nghttp2_option_set_peer_max_concurrent_streams(options, 100);
  nghttp2_option_set_max_send_header_block_length(options, 4 * max_header_size + 64 * 1024);
  // Its default of 8 frames is too few for a large max_header_size.
  nghttp2_option_set_max_continuations(options, 8 + max_header_size / 4096);
  nghttp2_option_set_stream_reset_rate_limit(options, control_frame_burst, control_frames_per_second);
  nghttp2_session* made = nullptr;
  const int result = (role == Role::server ? nghttp2_session_server_new3 : nghttp2_session_client_new3)(
      &made, callbacks(), this, options, recycling_memory());
  nghttp2_option_del(options);
  if (result != 0) throw std::bad_alloc();
  session_.reset(made);
  const std::array<nghttp2_settings_entry, 3> settings{{
      role == Role::server ? nghttp2_settings_entry{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, max_streams}
                           : nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, stream_window},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, static_cast<std::uint32_t>(max_header_size)},
  }};
  nghttp2_submit_settings(made, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(made, NGHTTP2_FLAG_NONE, 0, max_streams * stream_window);
}

const nghttp2_session_callbacks* Session::callbacks() {
  static const nghttp2_session_callbacks* const shared = [] {
    nghttp2_session_callbacks* table = nullptr;
    if (nghttp2_session_callbacks_new(&table) != 0) throw std::bad_alloc();
    nghttp2_session_callbacks_set_on_begin_headers_callback(
        table, [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
          if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
            session_of(self).owner_.accept(frame->hd.stream_id);
          return 0;
        });
    nghttp2_session_callbacks_set_on_header_callback(
        table,
        [](nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name, std::size_t name_size,
           const std::uint8_t* value, std::size_t value_size, std::uint8_t, void* self) {
          Channel* channel = session_of(self).channel(frame->hd.stream_id);
          return channel == nullptr ||
                         channel->add_header(text_of(name, name_size), text_of(value, value_size))
                     ? 0
                     : int{NGHTTP2_ERR_CALLBACK_FAILURE};
        });
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        table, [](nghttp2_session* session, std::uint8_t, std::int32_t id, const std::uint8_t* data,
                  std::size_t size, void* self) {
          nghttp2_session_consume_connection(session, size);
          if (Channel* channel = session_of(self).channel(id)) channel->add_data(text_of(data, size));
          return 0;
        });
    nghttp2_session_callbacks_set_on_frame_recv_callback(
        table, [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
          return session_of(self).on_frame(*frame);
        });
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(
        table, [](nghttp2_session*, const nghttp2_frame*, int, void* self) {
          return session_of(self).allows_control_frame() ? 0 : int{NGHTTP2_ERR_CALLBACK_FAILURE};
        });
    nghttp2_session_callbacks_set_on_frame_send_callback(
        table, [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
          session_of(self).on_frame_sent(*frame);
          return 0;
        });
    nghttp2_session_callbacks_set_on_stream_close_callback(
        table, [](nghttp2_session*, std::int32_t id, std::uint32_t error_code, void* self) {
          if (Channel* channel = session_of(self).channel(id)) channel->closed(error_code);
          return 0;
        });
    return table;
  }();
  return shared;
}

Channel* Session::channel(std::int32_t id) const {
  return static_cast<Channel*>(nghttp2_session_get_stream_user_data(get(), id));
}

std::optional<std::uint32_t> Session::stream_limit() const {
  if (!has_settings_) return std::nullopt;
  return std::clamp<std::uint32_t>(
      nghttp2_session_get_remote_settings(get(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS), 1, max_streams);
}

std::size_t Session::held_bytes() const {
  // nghttp2's buffer for a frame, and its tables of headers.
  constexpr std::size_t fixed_size = 24 * 1024;
  constexpr std::size_t usual_frame_size = 512;
  return fixed_size + nghttp2_session_get_outbound_queue_size(get()) * usual_frame_size;
}

int Session::on_frame(const nghttp2_frame& frame) {
  has_settings_ |= frame.hd.type == NGHTTP2_SETTINGS;
  const bool ends_stream = (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  const bool is_headers = frame.hd.type == NGHTTP2_HEADERS;
  if (is_headers || (frame.hd.type == NGHTTP2_DATA && (ends_stream || frame.hd.length > frame.data.padlen))) {
    Channel* target = channel(frame.hd.stream_id);
    if (target != nullptr && is_headers) target->end_headers(ends_stream);
    if (target != nullptr && ends_stream) target->end_data();
    return 0;
  }
  // An endpoint may reset each call that it has answered, and gRPC pings as data arrives.
  const bool harmless = frame.hd.type == NGHTTP2_WINDOW_UPDATE || role_ == Role::client;
  return harmless || allows_control_frame() ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
}

void Session::on_frame_sent(const nghttp2_frame& frame) {
  constexpr Duration price = Duration(1s) / control_frames_per_second;
  // Each frame of a response allows the peer one more control frame, such as the ping with which gRPC answers
  // data.
  if (frame.hd.type == NGHTTP2_DATA || frame.hd.type == NGHTTP2_HEADERS) control_frames_paid_until_ -= price;
  if (frame.hd.type == NGHTTP2_GOAWAY && frame.goaway.error_code != NGHTTP2_NO_ERROR)
    violation_ = nghttp2_http2_strerror(frame.goaway.error_code);
  if (Channel* target = channel(frame.hd.stream_id)) target->frame_sent(frame);
}

bool Session::allows_control_frame() {
  constexpr Duration price = Duration(1s) / control_frames_per_second;
  control_frames_paid_until_ = std::max(control_frames_paid_until_, net::now()) + price;
  return control_frames_paid_until_ - net::now() <= control_frame_burst * price;
}

bool Session::receive(net::Stream& stream) {
  constexpr int reads_per_turn = 4;
  for (int i = 0; i < reads_per_turn; ++i) {
    const net::Stream::Read result =
        stream.in.empty() ? stream.read(Buffer::large_block) : net::Stream::Read::some;
    if (result != net::Stream::Read::some) return result == net::Stream::Read::blocked;
    ++reads_;
    const ssize_t used = nghttp2_session_mem_recv(get(), bytes_of(stream.in.view()), stream.in.size());
    if (used >= 0 && role_ == Role::server) closed_streams_.scan(stream.in.view(), get());
    stream.in.clear();
    if (used >= 0) continue;
    const bool excess = used == NGHTTP2_ERR_CALLBACK_FAILURE || used == NGHTTP2_ERR_FLOODED;
    nghttp2_session_terminate_session(get(), excess ? NGHTTP2_ENHANCE_YOUR_CALM : NGHTTP2_PROTOCOL_ERROR);
    send(stream);
    violation_ = excess ? "too many frames or headers" : nghttp2_strerror(static_cast<int>(used));
    return false;
  }
  owner_.job().wake_next_turn();
  return true;
}

bool Session::send(net::Stream& stream) {
  // Three full frames fit a large block, and leave in one system call.
  constexpr std::size_t batch = 47 * 1024;
  constexpr int batches_per_turn = 8;
  for (int batches = 0; !stream.congested() && !stream.write_failed();) {
    const std::uint8_t* data = nullptr;
    const ssize_t size = nghttp2_session_mem_send(get(), &data);
    if (size < 0) return false;
    if (size == 0) break;
    stream.out.append(text_of(data, static_cast<std::size_t>(size)));
    if (stream.out.size() < batch) continue;
    stream.flush();
    if (++batches < batches_per_turn) continue;
    owner_.job().wake_next_turn();
    break;
  }
  stream.flush();
  return !stream.write_failed();
}

}  // namespace tidegate::http2
