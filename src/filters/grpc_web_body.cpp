#include "grpc_web_body.hpp"

#include <fmt/format.h>

#include "tidegate/http/grpc.hpp"
#include "tidegate/net/base64.hpp"

namespace tidegate::filters {

using http::Piece;

namespace {

/// Converts its source a piece at a time, and takes in no more until its reader has had that.
class ConvertedBody : public http::BodyWrapper {
 public:
  using BodyWrapper::BodyWrapper;

  Piece peek(net::Job& reader) override {
    constexpr std::size_t max_piece = 48 * 1024;
    while (unread_.empty() && state_ == Piece::State::more) {
      const Piece piece = inner().peek(reader);
      if (piece.waiting() || piece.failed()) return piece;
      const std::string_view taken = piece.bytes.substr(0, max_piece);
      converted_.clear();
      const bool is_good = convert(taken, converted_);
      inner().consume(taken.size());
      if (piece.is_last() && taken.size() == piece.bytes.size()) state_ = Piece::State::last;
      if (!is_good || (state_ == Piece::State::last && !finish(converted_))) state_ = Piece::State::failed;
      if (state_ != Piece::State::failed) unread_ = converted_;
    }
    return {unread_, state_};
  }

  void consume(std::size_t count) override { unread_.remove_prefix(count); }
  const http::Headers* trailers() override { return nullptr; }

 protected:
  /// Both append to `out`, and return false if the source is malformed.
  virtual bool convert(std::string_view bytes, std::string& out) = 0;
  virtual bool finish(std::string& out) = 0;

  bool has_ended() const { return state_ != Piece::State::more; }

 private:
  std::string converted_;
  std::string_view unread_;
  Piece::State state_ = Piece::State::more;
};

class TextDecoder final : public ConvertedBody {
 public:
  TextDecoder(http::BodyPtr body, http::Exchange& exchange)
      : ConvertedBody(std::move(body)), exchange_(exchange) {}

  http::Failure failure() const override { return fault_ ? fault_ : ConvertedBody::failure(); }

 private:
  bool convert(std::string_view bytes, std::string& out) override {
    pending_ += bytes;
    // The base64 command ends its lines.
    std::erase_if(pending_, [](char c) { return c == '\r' || c == '\n'; });
    std::string_view rest = pending_;
    while (rest.size() >= 4) {
      const std::size_t size = std::min(rest.size(), std::min(rest.find('='), rest.size()) + 4) / 4 * 4;
      if (!decode(rest.substr(0, size), out)) return false;
      rest.remove_prefix(size);
    }
    pending_.erase(0, pending_.size() - rest.size());
    return true;
  }

  bool finish(std::string& out) override { return decode(pending_, out); }

  bool decode(std::string_view text, std::string& out) {
    if (const std::optional<std::string> bytes = net::decode_base64(text)) {
      out += *bytes;
      return true;
    }
    fault_ = {http::Reason::bad_request, "the gRPC-Web text is not base64"};
    exchange_.stop(fault_.reason, fault_.detail);
    return false;
  }

  http::Exchange& exchange_;
  /// Less than a group of four, between pieces.
  std::string pending_;
  http::Failure fault_;
};

class Encoder final : public ConvertedBody {
 public:
  Encoder(http::BodyPtr body, bool as_text) : ConvertedBody(std::move(body)), as_text_(as_text) {}

  bool end_with(const http::Failure& cause) override { return !has_ended() && inner().end_with(cause); }

 private:
  bool convert(std::string_view bytes, std::string& out) override {
    framing_.advance(bytes);
    // A whole message is never held back, since the next may be long in coming.
    write(bytes, framing_.between_messages(), out);
    return true;
  }

  bool finish(std::string& out) override {
    std::string frame;
    // Behind half a message, it would be read as the rest of that.
    if (const http::Headers* last = inner().trailers(); last != nullptr && framing_.between_messages()) {
      std::string lines;
      for (const http::Header& header : *last)
        lines += fmt::format("{}:{}\r\n", lowercase(header.name), header.value);
      frame += '\x80';
      for (const int shift : {24, 16, 8, 0}) frame += static_cast<char>(lines.size() >> shift);
      frame += lines;
    }
    write(frame, true, out);
    return true;
  }

  void write(std::string_view bytes, bool flushes, std::string& out) {
    if (!as_text_) {
      out += bytes;
      return;
    }
    pending_ += bytes;
    const std::size_t size = flushes ? pending_.size() : pending_.size() / 3 * 3;
    out += net::encode_base64(std::string_view(pending_).substr(0, size));
    pending_.erase(0, size);
  }

  bool as_text_;
  http::GrpcFraming framing_;
  /// Less than a group of three, between pieces.
  std::string pending_;
};

}  // namespace

http::BodyPtr decode_grpc_web_text(http::BodyPtr body, http::Exchange& exchange) {
  return http::make_body<TextDecoder>(std::move(body), exchange);
}

http::BodyPtr encode_grpc_web(http::BodyPtr body, bool as_text) {
  return http::make_body<Encoder>(std::move(body), as_text);
}

}  // namespace tidegate::filters
