#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "tidegate/http1/head.hpp"

namespace tidegate::http1 {

namespace {

using http::Field;

char* put(char* out, std::string_view text) {
  return std::copy(text.begin(), text.end(), out);
}

/// Inlined, so that the sizes of literals are known and their copies are plain stores.
template <class... Texts>
[[gnu::always_inline]] inline void append_all(Buffer& out, const Texts&... texts) {
  const std::size_t size = (std::string_view(texts).size() + ...);
  char* next = out.prepare(size).data();
  ((next = put(next, texts)), ...);
  out.commit(size);
}

/// Whether `next` follows `end` in memory, with just the two characters between them.
bool adjoins(const char* end, char first, char second, std::string_view next) {
  return reinterpret_cast<std::uintptr_t>(next.data()) - reinterpret_cast<std::uintptr_t>(end) == 2 &&
         end[0] == first && end[1] == second;
}

void write_headers(Buffer& out, const http::Headers& headers) {
  // Lines that still lie as they were read go out in one copy.
  for (auto header = headers.begin(); header != headers.end();) {
    const auto is_whole = [&] { return adjoins(header->name.end(), ':', ' ', header->value); };
    if (!is_whole()) {
      append_all(out, header->name, ": ", header->value, "\r\n");
      ++header;
      continue;
    }
    const char* const begin = header->name.begin();
    const char* end = header->value.end();
    while (++header != headers.end() && adjoins(end, '\r', '\n', header->name) && is_whole())
      end = header->value.end();
    append_all(out, std::string_view(begin, end), "\r\n");
  }
}

void write_length(Buffer& out, std::uint64_t length) {
  const fmt::format_int digits(length);
  append_all(out, "Content-Length: ", std::string_view(digits.data(), digits.size()), "\r\n");
}

}  // namespace

void write_request(Buffer& out, const http::Request& request, std::string_view authority, bool has_body) {
  append_all(out, request.method, " ", request.target, " HTTP/1.1\r\n");
  if (!request.headers.has(Field::host))
    append_all(out, "Host: ", request.host.empty() ? authority : request.host, "\r\n");
  write_headers(out, request.headers);
  if (has_body && !request.length) {
    out.append("Transfer-Encoding: chunked\r\n");
  } else if (!request.headers.has(Field::content_length) &&
             (has_body || request.method == "POST" || request.method == "PUT" || request.method == "PATCH")) {
    write_length(out, has_body ? *request.length : 0);
  }
  if (request.tunnel != nullptr) {
    append_all(out, "Upgrade: ", request.upgrade, "\r\nConnection: Upgrade\r\n");
  } else if (request.accepts_trailers) {
    out.append("TE: trailers\r\nConnection: TE\r\n");
  }
  out.append("\r\n");
}

void write_response(Buffer& out, const http::Response& response, std::string_view connection_lines) {
  const fmt::format_int status(response.status);
  append_all(out, "HTTP/1.1 ", std::string_view(status.data(), status.size()), " ",
             response.phrase.empty() ? http::status_text(response.status) : response.phrase, "\r\n");
  write_headers(out, response.headers);
  if (response.length && !response.headers.has(Field::content_length) && !http::is_bodiless(response.status))
    write_length(out, *response.length);
  append_all(out, connection_lines, "\r\n");
}

void write_last_chunk(Buffer& out, const http::Headers* trailers) {
  out.append("0\r\n");
  if (trailers != nullptr) write_headers(out, *trailers);
  out.append("\r\n");
}

}  // namespace tidegate::http1
