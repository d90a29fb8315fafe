#include "tidegate/http_client/client.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/backend.hpp"
#include "support/on_worker.hpp"
#include "support/test_gateway.hpp"
#include "tidegate/net/task_handle.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

class HttpClient : public testing::Test {
 protected:
  static http_client::Request to(const std::string& url) { return {.url = http::Url::parse(url)}; }
  static http_client::Request to(const auto& server) requires requires { server.address(); }
  { return to("http://" + server.address()); }

  /// The status and the body, or the error.
  std::string fetch(http_client::Request request) {
    try {
      const http_client::Response response =
          await_on(worker, http_client::fetch(resolver, std::move(request)));
      return fmt::format("{} {}", response.status, response.body);
    } catch (const http_client::Error& error) {
      return error.what();
    }
  }

  FakeDns dns;
  net::Resolver resolver{dns.lookup()};
  net::Worker worker{"test"};
};

TEST_F(HttpClient, SendsAMethodHeadersAndABody) {
  const Backend backend(echo());
  http_client::Request request = to("http://" + backend.address() + "/a?b");
  request.method = "PUT";
  request.headers = {{"X-Key", "k"}};
  request.body = noise(200'000);

  EXPECT_EQ(fetch(request), "200 " + request.body);
  EXPECT_EQ(backend.last().method + backend.last().target + backend.last().headers.get("X-Key"), "PUT/a?bk");
  EXPECT_EQ(backend.last().host, backend.address());

  request.headers = {{"X-Key", "k\r\nX-Other: 1"}};
  EXPECT_THAT(fetch(request), HasSubstr("cannot be sent"));
}

TEST_F(HttpClient, ReadsEveryFramingAndKnowsACutOne) {
  for (const auto& [bytes, result] : std::vector<std::pair<std::string, std::string>>{
           {"HTTP/1.0 200 OK\r\n\r\nto the close", "200 to the close"},
           {"HTTP/1.1 103\r\n\r\nHTTP/1.1 200\r\nContent-Length: 2\r\n\r\nok", "200 ok"},
           {"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 204 None\r\n\r\n", "204 "},
           {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n", "200 ab"},
           {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort", "the connection closed inside the reply"},
           {"", "the connection closed"}}) {
    EXPECT_EQ(fetch(to(RawBackend(sends(bytes)))), result);
  }
}

TEST_F(HttpClient, BoundsTheBodyByTheRequestsFigureAndNotByBeasts) {
  const std::string large(9 * 1024 * 1024, 'x');
  const Backend sized(answer(large));
  const Backend chunked(
      [&](Exchange& exchange) { exchange.send_head(200) && exchange.send(large) && exchange.finish(); });
  for (const Backend* backend : {&sized, &chunked}) {
    http_client::Request request = to(*backend);
    request.timeout = patience;
    request.max_body = large.size();
    EXPECT_EQ(fetch(request).size(), large.size() + 4);
    --request.max_body;
    EXPECT_EQ(fetch(request), "the reply's body is too large");
  }
}

TEST_F(HttpClient, ReadsARefusalThatCutsItsUploadShort) {
  const RawBackend refusing([](Socket& socket, int) {
    socket.read_head();
    socket.send("HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno");
    socket.reset();
  });
  http_client::Request request = to(refusing);
  request.method = "POST";
  request.body = std::string(std::size_t{32} << 20, 'x');

  EXPECT_EQ(fetch(request), "413 no");
}

TEST_F(HttpClient, BoundsTheHead) {
  const Backend backend(
      answer_with({.headers = {{"X-A", std::string(40'000, 'a')}, {"X-B", std::string(40'000, 'b')}}}));
  EXPECT_EQ(fetch(to(backend)), "header limit exceeded");
}

TEST_F(HttpClient, HasOneDeadlineForTheConnectTheHeadAndTheBody) {
  const StalledPort stalled;
  const Backend silent(hang());
  const RawBackend trickling([](Socket& socket, int) {
    socket.send("HTTP/1.0 200 OK\r\n\r\n");
    while (socket.send("x")) std::this_thread::sleep_for(5ms);
  });
  const auto hurried = [&](http_client::Request request) {
    request.timeout = 300ms;
    return fetch(std::move(request));
  };

  EXPECT_EQ(hurried(to(stalled)), "timed out while connecting");
  EXPECT_EQ(hurried(to(silent)), "no whole reply within 300ms");
  EXPECT_EQ(hurried(to(trickling)), "no whole reply within 300ms");
}

TEST_F(HttpClient, TriesTheNextAddressButSendsAPostOnlyOnce) {
  const Backend good(answer(), {.place = {"127.0.0.3"}});
  const ClosedPort closed("127.0.0.1", good.port());
  const Backend dropping(drop(), {.place = {"127.0.0.2", good.port()}});
  dns.set("api.test", {"127.0.0.1", "127.0.0.2", "127.0.0.3"});
  http_client::Request request = to(fmt::format("http://api.test:{}", good.port()));

  EXPECT_EQ(fetch(request), "200 ok");
  request.method = "POST";
  EXPECT_NE(fetch(request), "200 ok");

  EXPECT_EQ(std::pair(dropping.count(), good.count()), std::pair(2, 1));
  EXPECT_THAT(fetch(to("http://absent.test")), HasSubstr("absent.test does not resolve"));
}

TEST_F(HttpClient, VerifiesTheChainAndTheName) {
  const Backend backend(answer(), {.tls = ServerTls{}});
  http_client::Request request = to(fmt::format("https://localhost:{}", backend.port()));
  EXPECT_THAT(fetch(request), HasSubstr("certificate verify failed"));

  const TempDir dir;
  config::Reader reader(dir.write("tls.yaml", "ca: " + authority().ca()));
  config::Object<net::TlsClientOptions>{}.read(*reader.parse(), reader, request.tls);
  EXPECT_EQ(fetch(request), "200 ok");
  EXPECT_EQ(backend.last().tls.server_name, "localhost");

  request.tls.server_name = "other.test";
  EXPECT_THAT(fetch(request), HasSubstr("hostname mismatch"));
}

TEST_F(HttpClient, FollowsRedirectsAndKeepsCredentialsFromAnotherOrigin) {
  const Backend other;
  const Backend first([&](Exchange& exchange) {
    const std::string& target = exchange.request().target;
    exchange.reply({.status = 302,
                    .headers = {{"Location", target == "/"    ? "a/../b"
                                             : target == "/b" ? "//" + other.address() + "/c"
                                                              : target}}});
  });
  http_client::Request request = to(first);
  request.headers = {{"Authorization", "Bearer secret"}};

  EXPECT_EQ(fetch(request), "200 ok");
  EXPECT_EQ(first.last().headers.get("Authorization"), "Bearer secret");
  EXPECT_FALSE(other.last().headers.has("Authorization"));

  request.keeps_to_origin = true;
  EXPECT_EQ(fetch(request), "a redirect to another server");

  request.method = "POST";
  EXPECT_EQ(fetch(request), "302 ");
  EXPECT_EQ(fetch(to("http://" + first.address() + "/loop")), "more than 5 redirects");
}

TEST_F(HttpClient, StreamsEachChunkAsItComes) {
  Gate first_seen;
  Gate never_opened;
  const Backend backend([&](Exchange& exchange) {
    exchange.send_head(200, {{"X-Index", "7"}}) && exchange.send("one") && exchange.wait(first_seen) &&
        exchange.send("two") && exchange.wait(never_opened);
  });
  std::string seen;
  const auto watch = [&]() -> Task<> {
    http_client::Request request = to(backend);
    http_client::ResponseStream stream = co_await http_client::open(resolver, std::move(request));
    seen = fmt::format("{} {} ", stream.status(), stream.headers().find("X-Index").value_or(""));
    while (!seen.ends_with("two")) {
      seen += co_await stream.read_some(patience);
      if (seen.ends_with("one")) first_seen.open();
    }
    co_await stream.read_some(50ms);
  };

  EXPECT_THROW(await_on(worker, watch()), http_client::Error);
  EXPECT_EQ(seen, "200 7 onetwo");
}

TEST_F(HttpClient, ClosesItsConnectionWhenItsTaskIsAbandoned) {
  for (const std::string scheme : {"http://", "https://"}) {
    Listener listener;
    net::TaskHandle handle;
    const auto task = [&]() -> Task<> {
      http_client::Request request = to(scheme + listener.address());
      request.timeout = 1h;
      co_await http_client::fetch(resolver, std::move(request));
      ADD_FAILURE() << "it resumed";
    };
    worker.call([&] { handle.start(task()); });
    Socket peer = listener.accept();
    ASSERT_NE(peer.read_some(), "");

    worker.call([&] { handle.abandon(); });

    EXPECT_TRUE(peer.ends());
  }
}

TEST_F(HttpClient, KeepsAConnectionThatOutlastsTheTaskThatOpenedIt) {
  const Backend backend(answer("ok"));
  auto session = std::make_unique<http_client::Session>();
  net::TaskHandle handle;
  std::atomic<int> answers = 0;
  const auto task = [&]() -> Task<> {
    http_client::Request request = to(backend);
    const http_client::Response response = co_await session->fetch(resolver, std::move(request));
    if (response.body == "ok") ++answers;
  };
  for (int call = 1; call <= 3; ++call) {
    worker.call([&] { handle.start(task()); });
    EXPECT_TRUE(eventually([&] { return answers == call; }));
  }
  EXPECT_EQ(backend.connections(), 1);
  worker.call([&] {
    handle.abandon();
    session.reset();
  });
}

}  // namespace
}  // namespace tidegate::test
