#include <algorithm>

#include <boost/beast/http/basic_parser.hpp>

#include "fields.hpp"
#include "tidegate/base/byte_vector.hpp"
#include "tidegate/http/server.hpp"
#include "tidegate/http1/head.hpp"

namespace tidegate::http1 {

namespace {

namespace beast = boost::beast;
using http::Field;

/// Beast reads the first line only. Its idea of framing is too lax for a proxy, and it reads headers slowly.
template <bool IsRequest>
class Parser final : public beast::http::basic_parser<IsRequest> {
 public:
  std::string_view parse(std::string_view head, http::Headers& headers) {
    const std::size_t first_line = head.find('\n') + 1;
    this->header_limit(UINT32_MAX);
    beast::error_code error;
    this->put(boost::asio::const_buffer(head.data(), first_line), error);
    if (version == 0)
      return error == beast::http::error::need_more ? "the first line is cut short"
                                                    : headers.text.keep(error.message());
    return parse_fields(head.substr(first_line), IsRequest ? Folding::refuse : Folding::unfold, headers);
  }

  std::string_view method;
  std::string_view target;
  std::string_view phrase;
  int status = 0;
  int version = 0;

 private:
  using Text = beast::string_view;
  using Error = beast::error_code;

  void on_request_impl(beast::http::verb, Text verb, Text uri, int http_version, Error&) override {
    method = verb;
    target = uri;
    version = http_version;
  }

  void on_response_impl(int code, Text reason, int http_version, Error&) override {
    status = code;
    phrase = reason;
    version = http_version;
  }

  void on_field_impl(beast::http::field, Text, Text, Error&) override {}
  void on_header_impl(Error&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Error&) override {}
  std::size_t on_body_impl(Text, Error&) override { return 0; }
  void on_chunk_header_impl(std::uint64_t, Text, Error&) override {}
  std::size_t on_chunk_body_impl(std::uint64_t, Text, Error&) override { return 0; }
  void on_finish_impl(Error&) override {}
};

/// Each name costs a pass over the headers, so there may be no more names than headers.
bool connection_lists_names(const http::Headers& headers) {
  std::size_t count = 0;
  for (const http::Header& header : headers) {
    if (header.field != Field::connection && header.field != Field::proxy_connection) continue;
    for (std::string_view rest = header.value; !rest.empty();) {
      const std::string_view item = trim(take_until(rest, ','));
      if ((!item.empty() && !http::is_token(item)) || ++count > http::max_header_count) return false;
    }
  }
  return true;
}

void remove_hop_by_hop(http::Headers& headers) {
  if (headers.has(Field::connection) &&
      (headers.repeats(Field::connection) || !iequals(headers.get(Field::connection), "keep-alive"))) {
    std::vector<std::string_view> named;
    for (std::string_view rest = *headers.joined("connection"); !rest.empty();)
      named.push_back(trim(take_until(rest, ',')));
    for (const std::string_view name : named) {
      const Field field = http::field_of(name);
      if (field != Field::host && field != Field::content_length) headers.remove(name);
    }
  }
  headers.remove_any(http::hop_by_hop);
}

std::string_view fault_in_codings(std::string_view codings) {
  constexpr std::string_view malformed = "a Transfer-Encoding that is not a list with chunked at its end";
  static constexpr auto registered =
      std::to_array<std::string_view>({"chunked", "compress", "deflate", "gzip", "x-compress", "x-gzip"});
  std::string last;
  std::size_t count = 0;
  for (; !codings.empty(); ++count) {
    if (last == "chunked") return malformed;
    std::string_view item = take_until(codings, ',');
    last = lowercase(trim(take_until(item, ';')));
    if (!http::is_token(last)) return malformed;
  }
  // RFC 9112 has 501 for what is not understood (6.1), and 400 for a body that is known to have no end (6.3).
  const bool is_novel = count > 0 && std::ranges::find(registered, last) == registered.end();
  return is_novel || (last == "chunked" && count > 1) ? unknown_coding : malformed;
}

std::string_view read_framing(http::Headers& headers, int version, Framing& framing,
                              std::optional<std::uint64_t>& length) {
  framing = {.http10 = version == 10, .chunked = headers.has(Field::transfer_encoding)};
  framing.keep_alive = !headers.lists(Field::connection, "close") &&
                       (!framing.http10 || headers.lists(Field::connection, "keep-alive"));
  if (headers.has(Field::upgrade) && headers.lists(Field::connection, "upgrade") && !framing.http10)
    framing.upgrade = *headers.joined("upgrade");
  if (!connection_lists_names(headers)) return "a Connection that is not a list of up to 1,000 names";
  if (framing.chunked) {
    if (framing.http10) return "Transfer-Encoding in HTTP/1.0";
    if (headers.has(Field::content_length)) return "both Transfer-Encoding and Content-Length";
    if (headers.repeats(Field::transfer_encoding) ||
        !iequals(headers.get(Field::transfer_encoding), "chunked"))
      return fault_in_codings(*headers.joined("transfer-encoding"));
  }
  if (!headers.has(Field::content_length)) return {};
  const std::string_view first = headers.get(Field::content_length);
  length = parse_number<std::uint64_t>(first);
  if (!length) return "a Content-Length that is not one number";
  if (headers.repeats(Field::content_length)) {
    const auto differs = [&](const http::Header& header) {
      return header.field == Field::content_length && header.value != first;
    };
    if (std::ranges::any_of(headers, differs)) return "Content-Length headers that differ";
    headers.set_borrowed("Content-Length", first);
  }
  return {};
}

std::string_view read_host(http::Request& request, bool http10) {
  if (request.headers.repeats(Field::host)) return "more than one Host";
  if (!request.headers.has(Field::host) && !http10) return "no Host";
  request.host = request.headers.get(Field::host);
  std::string_view target = request.target;
  if (!target.starts_with('/') && (istarts_with(target, "http://") || istarts_with(target, "https://"))) {
    target.remove_prefix(target.find('/') + 2);
    request.set_host(target.substr(0, target.find_first_of("/?")));
    target.remove_prefix(request.host.size());
    request.target = target.starts_with('/') ? target : request.headers.text.join({"/", target});
    if (request.host.empty()) return "a URL with no host";
  }
  return {};
}

std::optional<Duration> announced_idle_timeout(std::string_view keep_alive) {
  while (!keep_alive.empty()) {
    std::string_view parameter = take_until(keep_alive, ',');
    if (!iequals(trim(take_until(parameter, '=')), "timeout")) continue;
    if (const auto seconds = parse_number<std::uint32_t>(trim(parameter)))
      return std::chrono::seconds(*seconds);
  }
  return std::nullopt;
}

/// Returns a position before which no line feed is bare or ends an empty line.
std::size_t skip_ordinary_lines(std::string_view bytes, std::size_t from) {
  if (from < 2 && contains(bytes.substr(0, 2), "\n")) return from;
  std::size_t at = std::max<std::size_t>(from, 2);
  for (; at + sizeof(ByteVector) <= bytes.size(); at += sizeof(ByteVector)) {
    const char* const here = bytes.data() + at;
    const std::size_t first = first_set((vector_at(here) == '\n') &
                                        ((vector_at(here - 1) != '\r') | (vector_at(here - 2) == '\n')));
    if (first < sizeof(ByteVector)) return at + first;
  }
  return at;
}

}  // namespace

HeadScanner::State HeadScanner::scan(std::string_view bytes, std::size_t max_size) {
  bytes = bytes.substr(0, max_size);
  for (std::size_t end = bytes.find('\n', skip_ordinary_lines(bytes, scanned_));
       end != std::string_view::npos; end = bytes.find('\n', end + 1)) {
    if (end == 0 || bytes[end - 1] != '\r') return State::bare_line_feed;
    if (end == 1 || bytes[end - 2] == '\n') {
      scanned_ = static_cast<std::uint32_t>(end + 1);
      return State::complete;
    }
  }
  scanned_ = static_cast<std::uint32_t>(bytes.size());
  return bytes.size() == max_size ? State::too_large : State::incomplete;
}

std::string_view parse_request(std::string_view head, http::Request& request, Framing& framing) {
  Parser<true> parser;
  std::string_view error = parser.parse(request.headers.text.keep(head), request.headers);
  request.method = parser.method;
  request.target = parser.target;
  if (error.empty()) error = read_framing(request.headers, parser.version, framing, request.length);
  if (error.empty()) error = read_host(request, framing.http10);
  if (!error.empty()) return error;
  request.accepts_trailers = request.headers.lists(Field::te, "trailers");
  if (framing.http10) request.headers.remove_any(http::set_of(Field::expect));
  remove_hop_by_hop(request.headers);
  return {};
}

std::string_view parse_response(std::string_view head, http::Response& response, Framing& framing) {
  // Real servers end the status line right after the code, which Beast refuses.
  constexpr std::size_t code_end = std::string_view("HTTP/1.1 200").size();
  Arena& text = response.headers.text;
  const bool lacks_space = head.size() > code_end && head[code_end] == '\r';
  Parser<false> parser;
  std::string_view error = parser.parse(
      lacks_space ? text.join({head.substr(0, code_end), " ", head.substr(code_end)}) : text.keep(head),
      response.headers);
  if (error.empty()) error = read_framing(response.headers, parser.version, framing, response.length);
  if (!error.empty()) return error;
  if (parser.status < 100) return "a status under 100";
  response.status = parser.status;
  response.phrase = parser.phrase;
  framing.idle_timeout = announced_idle_timeout(response.headers.get(Field::keep_alive));
  remove_hop_by_hop(response.headers);
  if (response.status < 200 || response.status == 204)
    response.headers.remove_any(http::set_of(Field::content_length));
  return {};
}

std::string_view parse_trailers(std::string_view section, http::Headers& trailers) {
  if (!parse_fields(trailers.text.keep(section), Folding::refuse, trailers).empty())
    return "a malformed trailer";
  http::tidy_trailers(trailers);
  return {};
}

}  // namespace tidegate::http1
