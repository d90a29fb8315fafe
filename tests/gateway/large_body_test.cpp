#include <future>
#include <string>
#include <thread>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "support/message.hpp"
#include "support/test_gateway.hpp"
#include "support/yaml.hpp"

namespace tidegate::test {
namespace {

/// Bodies of a known length, which move between plain HTTP/1.1 connections inside the kernel.
class LargeBody : public testing::Test {
 protected:
  Socket begin_upload(std::size_t size) {
    client.send(fmt::format("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n", size));
    Socket backend = listener.accept();
    backend.read_head();
    return backend;
  }

  /// The sender pauses after each part until all of it has arrived.
  void pass_in_parts(Socket& from, Socket& to) const {
    std::string_view rest = body;
    for (const std::size_t size :
         {std::size_t{300'000}, std::size_t{1}, std::size_t{70'000}, std::size_t{900'000}, body.size()}) {
      const std::string_view part = rest.substr(0, size);
      rest.remove_prefix(part.size());
      auto sent = std::async(std::launch::async, [&] { return from.send(part); });
      ASSERT_TRUE(to.read(part.size()) == part);
    }
  }

  const std::string body = noise(3'000'000);
  Listener listener;
  TestGateway gateway{proxy_to(listener)};
  Socket client = gateway.connect();
};

TEST_F(LargeBody, IsPassedOnAsFarAsItHasComeInEachDirection) {
  Socket backend = begin_upload(body.size());
  pass_in_parts(client, backend);
  backend.send(fmt::format("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.size()));
  client.read_head();
  pass_in_parts(backend, client);

  const boost::json::object line = gateway.access_log().front();
  EXPECT_EQ(line.at("bytes_in"), body.size());
  EXPECT_EQ(line.at("bytes_out"), body.size());
}

TEST_F(LargeBody, LeavesTheRequestBehindItAlone) {
  Socket backend = begin_upload(body.size());
  auto sent = std::async(std::launch::async,
                         [&] { return client.send(body + "GET /next HTTP/1.1\r\nHost: a\r\n\r\n"); });
  ASSERT_TRUE(backend.read(body.size()) == body);
  backend.send("HTTP/1.1 204 No Content\r\n\r\n");
  EXPECT_TRUE(backend.read_head().starts_with("GET /next "));
}

TEST_F(LargeBody, EndsShortAtTheBackendIfTheClientLeaves) {
  Socket backend = begin_upload(2 * body.size());
  pass_in_parts(client, backend);
  client.reset();
  EXPECT_TRUE(backend.ends());
  EXPECT_EQ(gateway.access_log().front().at("reason"), "client_closed");
}

TEST(LargeUpload, DoesNotTimeOutWhileTheBackendReadsSteadily) {
  constexpr std::size_t part = 64 * 1024;
  constexpr std::size_t parts = 32;
  const TempDir dir;
  Listener listener(dir / "backend");
  const TestGateway gateway(proxy_to(listener, "timeouts: {response: 1500ms}"));
  Socket client = gateway.connect();
  auto sent = std::async(std::launch::async, [&] {
    return client.send(fmt::format("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n{}", parts * part,
                                   noise(parts * part)));
  });
  Socket backend = listener.accept();
  backend.read_head();
  // At this pace, a full pipe would take longer than the timeout.
  for (std::size_t i = 0; i < parts; ++i) {
    ASSERT_EQ(backend.read(part).size(), part);
    std::this_thread::sleep_for(110ms);
  }
  backend.send("HTTP/1.1 204 No Content\r\n\r\n");
  EXPECT_TRUE(client.read_head().starts_with("HTTP/1.1 204"));
}

}  // namespace
}  // namespace tidegate::test
