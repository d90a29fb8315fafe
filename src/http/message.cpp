#include "tidegate/http/message.hpp"

namespace tidegate::http {

void Request::clear() {
  body.reset();
  method = target = host = upgrade = {};
  headers.clear();
  length.reset();
  tunnel = nullptr;
  accepts_trailers = false;
}

void Request::copy_head(const Request& other) {
  headers = other.headers;
  method = headers.text.keep(other.method);
  target = headers.text.keep(other.target);
  host = headers.text.keep(other.host);
  upgrade = headers.text.keep(other.upgrade);
  length = other.length;
  accepts_trailers = other.accepts_trailers;
}

void Request::set_host(std::string_view value) {
  host = headers.text.keep(value);
  if (headers.has(Field::host)) headers.set_borrowed("Host", host);
}

bool Request::is_idempotent() const {
  return method == "GET" || method == "HEAD" || method == "PUT" || method == "DELETE" ||
         method == "OPTIONS" || method == "TRACE";
}

bool Request::is_forwarded_as_https() const {
  return istarts_with(headers.get(Field::x_forwarded_proto), "https");
}

bool Request::is_grpc() const {
  constexpr std::string_view grpc = "application/grpc";
  const std::string_view type = headers.get(Field::content_type);
  return istarts_with(type, grpc) &&
         (type.size() == grpc.size() || type[grpc.size()] == '+' || type[grpc.size()] == ';');
}

void SavedHead::restore(Request& request) const {
  request.method = method_;
  request.target = target_;
  request.host = host_;
  request.headers.remove_any(~set_of(Field::content_length));
  for (const Header& header : headers_) {
    if (header.field != Field::content_length)
      request.headers.add_borrowed(header.field, header.name, header.value);
  }
}

void Response::clear() {
  has_common_headers = needs_body = false;
  origin = Origin::upstream;
  body.reset();
  status = 0;
  phrase = {};
  headers.clear();
  length.reset();
}

void Response::take_head(Response& other) {
  clear();
  headers.swap(other.headers);
  status = std::exchange(other.status, 0);
  phrase = std::exchange(other.phrase, {});
  length = std::exchange(other.length, std::nullopt);
}

void Response::copy_head(const Response& other) {
  headers = other.headers;
  status = other.status;
  phrase = headers.text.keep(other.phrase);
  length = other.length;
}

}  // namespace tidegate::http
