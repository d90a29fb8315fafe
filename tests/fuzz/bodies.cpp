#include "../../src/filters/grpc_web_body.hpp"
#include "fuzz/common.hpp"
#include "fuzz/targets.hpp"
#include "tidegate/compression/decode.hpp"
#include "tidegate/compression/encoding.hpp"
#include "tidegate/http1/websocket_body.hpp"
#include "tidegate/proxy/simulated_exchange.hpp"

namespace tidegate::test {

namespace {

constexpr std::size_t at_once = SIZE_MAX;

class Pieces final : public http::Body {
 public:
  Pieces(std::string_view text, std::size_t size) : rest_(text), size_(size) {
    trailers_.add("grpc-status", "0");
  }

  http::Piece peek(net::Job& /*reader*/) override {
    return {rest_.substr(0, size_),
            rest_.size() > size_ ? http::Piece::State::more : http::Piece::State::last};
  }
  void consume(std::size_t count) override { rest_.remove_prefix(count); }
  const http::Headers* trailers() override { return &trailers_; }
  void release() override { delete this; }

 private:
  std::string_view rest_;
  std::size_t size_;
  http::Headers trailers_;
};

/// Up to `max_size` bytes, for a body that never waits before its end. Nothing if it fails.
std::optional<std::string> read_body(http::Body& body, std::size_t max_size = at_once) {
  net::Callback nobody([] {});
  std::string text;
  while (text.size() < max_size) {
    const http::Piece piece = body.peek(nobody);
    if (piece.failed()) return std::nullopt;
    const std::string_view taken = piece.bytes.substr(0, max_size - text.size());
    text += taken;
    body.consume(taken.size());
    if (piece.is_last() || piece.waiting()) break;
  }
  return text;
}

void check_grpc_web(std::string_view input, std::size_t piece_size) {
  const auto decoded = [](std::string_view text, std::size_t size) {
    const proxy::SimulatedExchange exchange;
    return read_body(*filters::decode_grpc_web_text(http::make_body<Pieces>(text, size), *exchange));
  };
  const auto encoded = [&](bool as_text) {
    return read_body(*filters::encode_grpc_web(http::make_body<Pieces>(input, piece_size), as_text)).value();
  };
  require(decoded(input, piece_size) == decoded(input, at_once), "text decodes alike however it is cut");
  require(decoded(encoded(true), piece_size) == encoded(false), "the text form holds the binary one");
}

/// What a client gets if the gateway closes in the middle of the input.
std::string closed_midway(std::string_view input, std::size_t piece_size) {
  http1::WebSocketBody body(http::make_body<Pieces>(input, piece_size));
  std::string sent = read_body(body, input.size() / 2).value();
  body.close();
  sent += read_body(body).value();
  if (body.has_closed()) {
    require(sent.ends_with("\x88\x02\x03\xe9"), "the close frame comes last");
    sent.resize(sent.size() - 4);
  }
  require(body.has_closed() ? input.starts_with(sent) : input == sent, "frames pass unchanged");
  return sent;
}

}  // namespace

void fuzz_frames(std::string_view input) {
  const std::size_t piece_size = 1 + input.size() % 7;
  worker().call([&] {
    check_grpc_web(input, piece_size);
    require(closed_midway(input, piece_size) == closed_midway(input, at_once),
            "a frame ends at one place however it is cut");
  });
}

/// The first line is tried as an Accept-Encoding, and as the Content-Encoding of the rest.
void fuzz_content_coding(std::string_view input) {
  using compression::Encoding;
  constexpr std::size_t max_size = 64 * 1024;
  const std::string_view codings = take_until(input, '\n');
  const std::optional<Encoding> chosen =
      compression::choose_encoding(codings, std::array{Encoding::zstd, Encoding::br, Encoding::gzip});
  require(!chosen || contains(codings, "*") || contains(lowercase(codings), name_of(*chosen)),
          "a client gets no encoding that it has not asked for");
  std::string body(input.substr(0, max_size));
  if (compression::decode(codings, body, max_size) == compression::DecodeResult::done)
    require(body.size() <= max_size, "a decoded body keeps to its bound");
}

}  // namespace tidegate::test
