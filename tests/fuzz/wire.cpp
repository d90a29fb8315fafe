#include <sys/socket.h>

#include "fuzz/common.hpp"
#include "fuzz/targets.hpp"
#include "support/files.hpp"
#include "tidegate/http/fetch.hpp"
#include "tidegate/http1/http1.hpp"
#include "tidegate/http2/http2.hpp"

namespace tidegate::test {

namespace {

/// Sends the input in two reads, and lets the worker act on each.
void feed(const Descriptor& peer, std::string_view input) {
  const std::size_t cut = input.empty() ? 0 : static_cast<unsigned char>(input.back()) * input.size() / 256;
  for (const std::string_view part : {input.substr(0, cut), input.substr(cut)}) {
    ::send(peer.get(), part.data(), part.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    for (int turn = 0; turn < 3; ++turn) worker().call([] {});
  }
  ::shutdown(peer.get(), SHUT_WR);
  for (int turn = 0; turn < 2; ++turn) worker().call([] {});
}

class Echo final : public http::Handler {
 public:
  Task<> handle(http::Exchange& exchange) override {
    if (exchange.response.status != 0) co_return;
    exchange.response.status = 200;
    for (const http::Header& header : exchange.request.headers)
      exchange.response.headers.add(header.name, header.value);
    exchange.response.length = exchange.request.length;
    exchange.response.body = std::move(exchange.request.body);
  }
};

void serve(std::string_view input, void (*start)(http::Connection::Parts)) {
  std::array<int, 2> ends{};
  ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data());
  const Descriptor client(ends[0]);
  const auto server = std::make_shared<http::Server>();
  server->handler = std::make_shared<Echo>();
  server->settings.max_header_size = 1024;
  net::Callback nobody([] {});
  worker().call([&] { start({server, std::make_unique<net::Stream>(Descriptor(ends[1]), nobody), {}}); });
  feed(client, input);
  worker().call([&] { server->close_all(); });
}

void call(std::string_view input, std::unique_ptr<http::Pool> (*make_pool)(http::Destination)) {
  static const TempDir dir;
  static const net::SocketAddress address((dir / "backend").string());
  static const Descriptor listener = [] {
    Descriptor socket(::socket(AF_UNIX, SOCK_STREAM, 0));
    if (::bind(socket.get(), address.get(), address.size()) != 0 || ::listen(socket.get(), 1) != 0)
      throw std::runtime_error("cannot listen");
    return socket;
  }();
  std::unique_ptr<http::Fetch> fetch;
  worker().call([&] {
    fetch = std::make_unique<http::Fetch>();
    fetch->exchange().request.method = "GET";
    fetch->exchange().request.target = "/";
    fetch->start(make_pool({address, nullptr, "backend"}), {1min, 4096}, [] {});
  });
  const Descriptor backend(::accept(listener.get(), nullptr, nullptr));
  for (int turn = 0; turn < 2; ++turn) worker().call([] {});
  feed(backend, input);
  worker().call([&] {
    const bool whole = fetch->finished() && !fetch->failure();
    const http::Response& response = fetch->response();
    const bool sound = !whole || (response.status >= 200 &&
                                  (http::is_bodiless(response.status) ||
                                   response.length.value_or(fetch->body().size()) == fetch->body().size()));
    fetch.reset();
    if (!sound)
      throw std::logic_error("a reply that passes for whole has a final status and its announced length");
  });
}

}  // namespace

void fuzz_http1_request(std::string_view input) {
  serve(input, [](http::Connection::Parts parts) { http1::serve(std::move(parts), never); });
}

void fuzz_http2_request(std::string_view input) {
  serve(std::string(http2::preface).append(input), http2::serve);
}

void fuzz_http1_reply(std::string_view input) {
  call(input, http1::make_pool);
}

void fuzz_http2_reply(std::string_view input) {
  call(input, http2::make_pool);
}

}  // namespace tidegate::test
