#include "connection.hpp"

#include <algorithm>
#include <array>
#include <span>

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/error.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/beast/core/basic_stream.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/span_body.hpp>
#include <boost/beast/http/write.hpp>
#include <fmt/format.h>

#include "tidegate/base/descriptor.hpp"

namespace tidegate::http_client {

namespace asio = boost::asio;
namespace beast = boost::beast;

struct Connection::Streams {
  using Socket = beast::basic_stream<asio::generic::stream_protocol>;

  explicit Streams(const asio::any_io_executor& executor) : socket(executor) {}

  /// Starts an operation on the plain or the TLS stream. Its error goes to `error`.
  auto start(const auto& operation) { return tls ? operation(*tls, token()) : operation(socket, token()); }
  asio::redirect_error_t<asio::use_awaitable_t<>> token() {
    return asio::redirect_error(asio::use_awaitable, error);
  }

  void check() const {
    if (!error) return;
    if (error == beast::error::timeout) throw Error("no whole reply within " + format_duration(timeout));
    if (error == beast::http::error::body_limit) throw TooLarge("the reply's body is too large");
    if (error == beast::http::error::end_of_stream || error == asio::ssl::error::stream_truncated)
      throw Error("the connection closed");
    if (error == beast::http::error::partial_message) throw Error("the connection closed inside the reply");
    throw Error(error.message());
  }

  /// Real servers end the status line right after the code, which Beast refuses.
  Task<> add_space_after_status() {
    constexpr std::size_t code_end = std::string_view("HTTP/1.1 200").size();
    const auto read = [this](auto& stream, auto completion) {
      return stream.async_read_some(input.prepare(piece.size()), completion);
    };
    while (input.size() <= code_end) {
      const std::size_t count = co_await start(read);
      input.commit(count);
      if (error == asio::error::eof) error = beast::http::error::end_of_stream;
      check();
    }
    if (static_cast<const char*>(input.data().data())[code_end] != '\r') co_return;
    input.commit(asio::buffer_copy(input.prepare(1), asio::buffer(" ", 1)));
    const std::span text(static_cast<char*>(input.data().data()), input.size());
    std::rotate(text.begin() + code_end, text.end() - 1, text.end());
  }

  Socket socket;
  /// What OpenSSL's callbacks use.
  std::shared_ptr<const void> tls_context;
  std::optional<asio::ssl::stream<Socket&>> tls;
  // Beast reads no more at a time than the buffer has room for.
  beast::flat_buffer input{2 * max_head_size};
  std::optional<beast::http::response_parser<beast::http::buffer_body>> parser;
  std::array<char, 16 * 1024> piece{};
  boost::system::error_code error;
  Duration timeout{};
};

Connection::Connection(const asio::any_io_executor& executor, const Request& request)
    : streams_(std::make_unique<Streams>(executor)) {
  streams_->input.reserve(streams_->piece.size());
  restart_timeout(request.timeout);
}

Connection::~Connection() = default;

void Connection::restart_timeout(Duration timeout) {
  streams_->timeout = timeout;
  streams_->socket.expires_after(timeout);
}

bool Connection::has_timed_out() const {
  return streams_->error == beast::error::timeout;
}

bool Connection::is_reusable() const {
  const Streams& io = *streams_;
  return io.parser && io.parser->is_done() && io.parser->keep_alive() && io.input.size() == 0;
}

Task<> Connection::connect(const Request& request, net::SocketAddress address) {
  Streams& io = *streams_;
  const asio::generic::stream_protocol::endpoint endpoint(address.get(), address.size());
  // Asio would open it without SOCK_CLOEXEC.
  Descriptor socket(::socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket) throw Error(errno_text(errno));
  io.socket.socket().assign(endpoint.protocol(), socket.get(), io.error);
  io.check();
  socket.release();
  co_await io.socket.async_connect(endpoint, io.token());
  if (io.error == beast::error::timeout) throw Error("timed out while connecting");
  io.check();
  if (!request.url.tls) co_return;

  net::TlsHandle handle =
      std::make_shared<net::TlsClient>(request.tls, request.url.host)->connect("http/1.1");
  io.tls_context = handle.context;
  io.tls.emplace(io.socket, handle.ssl.release());
  co_await io.tls->async_handshake(asio::ssl::stream_base::client, io.token());
  if (const long verify_result = SSL_get_verify_result(io.tls->native_handle());
      io.error && request.tls.verify && verify_result != X509_V_OK)
    throw Error(
        fmt::format("TLS: certificate verify failed: {}", X509_verify_cert_error_string(verify_result)));
  if (io.error && io.error != beast::error::timeout) throw Error("TLS: " + io.error.message());
  io.check();
}

Task<> Connection::send(const Request& request) {
  Streams& io = *streams_;
  beast::http::request<beast::http::span_body<const char>> message;
  message.method_string(request.method);
  message.target(request.url.target);
  message.set(beast::http::field::host, request.url.authority);
  for (const auto& [name, value] : request.headers) {
    if (!http::is_token(name) || !http::is_field_value(value))
      throw Error("a header holds a character that cannot be sent");
    message.insert(name, value);
  }
  if (message.count(beast::http::field::user_agent) == 0)
    message.set(beast::http::field::user_agent, "tidegate");
  message.body() = {request.body.data(), request.body.size()};
  message.prepare_payload();
  const auto write = [&](auto& stream, auto token) {
    return beast::http::async_write(stream, message, token);
  };
  co_await io.start(write);
  // A server that closes on an unread request has often said why, in a reply or a TLS alert.
  if (io.error != asio::error::connection_reset && io.error != asio::error::broken_pipe) io.check();

  const auto read_head = [&](auto& stream, auto token) {
    return beast::http::async_read_header(stream, io.input, *io.parser, token);
  };
  do {
    co_await io.add_space_after_status();
    io.parser.emplace();
    io.parser->header_limit(max_head_size);
    io.parser->body_limit(request.max_body);
    io.parser->skip(request.method == "HEAD");
    co_await io.start(read_head);
    io.check();
  } while (io.parser->get().result_int() < 200);
  head.status = static_cast<int>(io.parser->get().result_int());
  Arena& text = head.headers.text;
  for (const auto& field : io.parser->get())
    head.headers.add_borrowed(text.keep(field.name_string()), text.keep(field.value()));
}

Task<std::string_view> Connection::read_some() {
  Streams& io = *streams_;
  const auto read = [&](auto& stream, auto token) {
    return beast::http::async_read_some(stream, io.input, *io.parser, token);
  };
  beast::http::buffer_body::value_type& room = io.parser->get().body();
  room = {io.piece.data(), io.piece.size()};
  // A read may bring nothing but a chunk's size.
  while (room.size == io.piece.size() && !io.parser->is_done()) {
    co_await io.start(read);
    if (io.error != beast::http::error::need_buffer) io.check();
  }
  co_return std::string_view(io.piece.data(), io.piece.size() - room.size);
}

}  // namespace tidegate::http_client
