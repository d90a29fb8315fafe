#include "tidegate/http1/websocket_body.hpp"

#include <set>

#include <gmock/gmock.h>

#include "tidegate/base/random.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::http1 {
namespace {

/// Its payload looks like close frames.
std::string frame(std::size_t size, bool is_masked) {
  const std::size_t length_bytes = size < 126 ? 0 : size < 65536 ? 2 : 8;
  const std::size_t first = length_bytes == 0 ? size : length_bytes == 2 ? 126 : 127;
  std::string bytes{'\x02', static_cast<char>(first | (is_masked ? 0x80 : 0))};
  for (std::size_t i = length_bytes; i > 0; --i) bytes += static_cast<char>(size >> (8 * (i - 1)));
  return bytes.append(size + (is_masked ? 4 : 0), '\x88');
}

TEST(WebSocketFrames, AreNeverSplitByTheCloseFrame) {
  std::string sent;
  std::set<std::size_t> boundaries{0};
  for (const std::size_t size : {0, 5, 125, 126, 300, 65535, 65536, 1}) {
    sent += frame(size, size % 5 == 0);
    boundaries.insert(sent.size());
  }
  net::Worker("test").call([&] {
    Random random(1);
    net::Callback reader([] {});
    for (const std::size_t boundary : boundaries) {
      for (std::size_t closes_at = boundary; closes_at < std::min(boundary + 16, sent.size()); ++closes_at) {
        http::TextBody server;
        const http::BodyPtr owned = http::make_body<WebSocketBody>(server.lend(sent));
        auto& body = static_cast<WebSocketBody&>(*owned);
        std::string read;
        while (!body.has_closed()) {
          if (read.size() == closes_at) body.close();
          const std::size_t most = read.size() < closes_at ? closes_at - read.size() : sent.size();
          const std::string_view bytes = body.peek(reader).bytes.substr(
              0, std::min(most, 1 + random.below(random.percent(50) ? 3 : 9000)));
          ASSERT_FALSE(bytes.empty());
          read += bytes;
          body.consume(bytes.size());
        }
        ASSERT_TRUE(read == sent.substr(0, *boundaries.lower_bound(closes_at)) + "\x88\x02\x03\xe9")
            << closes_at;
      }
    }
  });
}

}  // namespace
}  // namespace tidegate::http1
