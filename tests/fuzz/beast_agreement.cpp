// Where the gateway and Beast both accept a message, they must read the same one out of it.
#include <set>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/format.h>
#include <sys/socket.h>

#include "fuzz/targets.hpp"
#include "tidegate/http1/body_reader.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::test {

namespace {

namespace beast = boost::beast;

struct Parsed {
  std::string start_line;
  /// In lower case and sorted, as Beast groups them by name.
  std::multimap<std::string, std::string> headers;
  std::optional<std::uint64_t> length;
  bool chunked = false;
  bool keep_alive = false;
  std::string body;
  /// Of the whole message. The next one starts there.
  std::size_t size = 0;
};

void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(std::string("Beast agrees on ") + what);
}

/// The gateway takes these out, or puts them in order, once it has read them.
bool is_rewritten(std::string_view name) {
  return (http::set_of(http::field_of(name)) &
          (http::hop_by_hop |
           http::set_of(http::Field::content_length, http::Field::host, http::Field::expect))) != 0;
}

/// Reads the body that follows a head, from a connection that ends after `rest`.
bool read_body(std::string_view rest, http1::BodyFraming delimit, Parsed& parsed) {
  std::array<int, 2> ends{};
  ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data());
  ::close(ends[0]);
  net::Callback nobody([] {});
  net::Stream stream(Descriptor(ends[1]), nobody);
  stream.in.append(rest);
  stream.assume_input();
  http1::BodyReader reader;
  reader.start(delimit, parsed.length.value_or(0));
  while (!reader.done()) {
    const http::Piece piece = reader.peek(stream);
    if (piece.failed()) return false;
    parsed.body += piece.bytes;
    reader.consume(stream, piece.bytes.size());
  }
  parsed.size += rest.size() - stream.in.size();
  return true;
}

template <bool IsRequest>
std::optional<Parsed> parse_as_gateway(std::string_view input) {
  http1::HeadScanner scanner;
  if (scanner.scan(input, input.size() + 1) != http1::HeadScanner::State::complete) return std::nullopt;
  const std::string_view head = input.substr(0, scanner.take());
  std::conditional_t<IsRequest, http::Request, http::Response> message;
  http1::Framing framing;
  Parsed parsed{.size = head.size()};
  bool has_body = true;
  if constexpr (IsRequest) {
    if (!http1::parse_request(head, message, framing).empty()) return std::nullopt;
    parsed.start_line = fmt::format("{} {}", message.method, message.target);
  } else {
    if (!http1::parse_response(head, message, framing).empty()) return std::nullopt;
    parsed.start_line = fmt::format("{} {}", message.status, message.phrase);
    has_body = !http::is_bodiless(message.status);
  }
  for (const http::Header& header : message.headers)
    parsed.headers.emplace(lowercase(header.name), header.value);
  parsed.chunked = framing.chunked;
  parsed.length = message.length;
  const http1::BodyFraming delimit = parsed.chunked               ? http1::BodyFraming::chunks
                                     : IsRequest || parsed.length ? http1::BodyFraming::length
                                                                  : http1::BodyFraming::close;
  parsed.keep_alive = framing.keep_alive && (!has_body || delimit != http1::BodyFraming::close);
  if (has_body && !read_body(input.substr(head.size()), delimit, parsed)) return std::nullopt;
  return parsed;
}

template <bool IsRequest>
std::optional<Parsed> parse_as_beast(std::string_view input) {
  beast::http::parser<IsRequest, beast::http::string_body> parser;
  parser.header_limit(UINT32_MAX);
  parser.body_limit(input.size());
  beast::error_code error;
  Parsed parsed{.size = parser.put(boost::asio::buffer(input), error)};
  if (error || !parser.is_header_done()) return std::nullopt;

  const auto& message = parser.get();
  if constexpr (IsRequest) {
    parsed.start_line =
        fmt::format("{} {}", std::string_view(message.method_string()), std::string_view(message.target()));
  } else {
    // Beast makes up a phrase where there is none.
    const bool has_phrase = input.find('\r') > std::string_view("HTTP/1.1 200 ").size();
    parsed.start_line =
        fmt::format("{} {}", message.result_int(), has_phrase ? std::string_view(message.reason()) : "");
  }
  for (const auto& field : message) parsed.headers.emplace(lowercase(field.name_string()), field.value());
  parsed.chunked = parser.chunked();
  parsed.keep_alive = parser.keep_alive();
  if (const auto length = parser.content_length()) parsed.length = *length;
  while (!error && !parser.is_done() && parsed.size < input.size())
    parsed.size += parser.put(boost::asio::buffer(input.substr(parsed.size)), error);
  if (!error && !parser.is_done()) parser.put_eof(error);
  parsed.body = message.body();
  return error ? std::nullopt : std::optional(parsed);
}

template <bool IsRequest>
void compare(std::string_view input) {
  std::optional<Parsed> ours = parse_as_gateway<IsRequest>(input);
  std::optional<Parsed> theirs = ours ? parse_as_beast<IsRequest>(input) : std::nullopt;
  if (!ours || !theirs) return;

  // An absolute URL is cut down to its path.
  const std::string target = lowercase(theirs->start_line.substr(theirs->start_line.find(' ') + 1));
  const bool is_absolute = IsRequest && (target.starts_with("http://") || target.starts_with("https://"));
  require(is_absolute || ours->start_line == theirs->start_line, "the first line");
  require(ours->chunked == theirs->chunked && ours->length == theirs->length, "the framing");
  require(ours->body == theirs->body, "the body");
  require(ours->size == theirs->size, "where the message ends");
  // Beast also obeys Proxy-Connection, which no standard has.
  require(theirs->headers.contains("proxy-connection") || ours->keep_alive == theirs->keep_alive,
          "whether the connection stays open");

  std::set<std::string> named_by_connection;
  for (auto [header, end] = theirs->headers.equal_range("connection"); header != end; ++header) {
    for (std::string_view rest = header->second; !rest.empty();)
      named_by_connection.insert(lowercase(trim(take_until(rest, ','))));
  }
  std::erase_if(ours->headers, [](const auto& header) { return is_rewritten(header.first); });
  std::erase_if(theirs->headers, [&](const auto& header) {
    return is_rewritten(header.first) || named_by_connection.contains(header.first);
  });
  require(ours->headers == theirs->headers, "the headers");
}

}  // namespace

void fuzz_beast_agreement(std::string_view input) {
  static net::Worker worker("fuzz");
  worker.call([&] { input.starts_with("HTTP/") ? compare<false>(input) : compare<true>(input); });
}

}  // namespace tidegate::test
