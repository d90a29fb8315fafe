#include "tidegate/compression/compress.hpp"

#include <zlib.h>

#include "cache/cache_fixture.hpp"
#include "support/config_folder.hpp"
#include "support/on_worker.hpp"
#include "support/pairing.hpp"
#include "tidegate/compression/decode.hpp"

namespace tidegate::test {
namespace {

using compression::Encoding;

const Header json{"Content-Type", "application/json; charset=utf-8"};

/// Compresses to about half.
std::string text_of_size(std::size_t size) {
  std::string text = noise(size);
  for (char& c : text) c = static_cast<char>('a' + (c & 15));
  return text;
}

std::string decoded(const Reply& reply) {
  std::string body = reply.body;
  EXPECT_EQ(compression::decode(reply.headers.get("Content-Encoding"), body, 100'000'000),
            compression::DecodeResult::done);
  return body;
}

TEST(ChooseEncoding, GoesByWeightAndThenByTheRoutesOrder) {
  const std::array offered{Encoding::zstd, Encoding::br, Encoding::gzip};
  for (const auto& [accepted, chosen] :
       std::vector<std::pair<std::string, std::string>>{{"gzip, deflate, br, zstd", "zstd"},
                                                        {"GZip", "gzip"},
                                                        {"x-gzip", "gzip"},
                                                        {"br;q=0.5, gzip ; Q=0.8", "gzip"},
                                                        {"*", "zstd"},
                                                        {"*, zstd;q=0", "br"},
                                                        {"gzip;q=0.000", ""},
                                                        {"gzip;q=nan", ""},
                                                        {"gzip;q=0.5, identity", ""},
                                                        {"deflate", ""},
                                                        {"", ""}}) {
    const std::optional<Encoding> encoding = compression::choose_encoding(accepted, offered);
    EXPECT_EQ(encoding ? name_of(*encoding) : "", chosen) << accepted;
  }
}

TEST(CompressedBody, TakesOneSliceInATurn) {
  net::Worker worker("test");
  const std::string text(10 * compression::slice_size, 'a');
  const auto stats = std::make_shared<compression::Stats>();
  worker.call([&] {
    http::TextBody source;
    net::Callback reader([] {});
    const http::BodyPtr body = compression::compress(source.lend(text), text.size(), Encoding::zstd, stats);
    for (http::Piece piece; !(piece = body->peek(reader)).waiting() && !piece.is_last();)
      body->consume(piece.bytes.size());
  });
  EXPECT_EQ(stats->totals(static_cast<std::size_t>(Encoding::zstd)).bytes_in, compression::slice_size);
}

using CompressOver = PairingTest;
INSTANTIATE_TEST_SUITE_P(Over, CompressOver, testing::ValuesIn(all_pairings()),
                         testing::PrintToStringParamName());

TEST_P(CompressOver, EncodesBodiesOfEverySize) {
  serve(
      [](Exchange& exchange) {
        exchange.reply({200, {json}, text_of_size(std::stoul(exchange.request().target.substr(1)))});
      },
      "", "filters: [compress]");
  Client client = connect();
  for (const std::string_view encoding : compression::encoding_names) {
    for (const std::size_t size : {1024, 700'001, 65'536, 3000}) {
      const Reply reply = client.get(fmt::format("/{}", size), {{"Accept-Encoding", std::string(encoding)}});
      EXPECT_EQ(reply.headers.get("Content-Encoding"), encoding);
      EXPECT_LT(reply.body.size(), size);
      EXPECT_TRUE(reply.complete && decoded(reply) == text_of_size(size)) << encoding << size;
    }
  }
}

class Compress : public CacheTest {
 protected:
  Reply reply_to(const Reply& upstream, Request request = {}) {
    backend.set_handler(answer_with(upstream));
    request.headers.emplace_back("Accept-Encoding", "gzip");
    return gateway.fetch(request);
  }

  const std::string text = text_of_size(2000);
};

TEST_F(Compress, MarksWhatItHasEncoded) {
  serve("compress");
  const Reply upstream{200,
                       {json,
                        {"ETag", "\"a\""},
                        {"Vary", "Origin"},
                        {"Accept-Ranges", "bytes"},
                        {"Content-Digest", "sha-256=:x:"}},
                       text};
  for (const char* method : {"GET", "HEAD"}) {
    const Headers headers = reply_to(upstream, {.method = method}).headers;
    EXPECT_EQ(headers.get("Content-Encoding"), "gzip") << method;
    EXPECT_EQ(headers.get("ETag"), "W/\"a\"");
    EXPECT_EQ(headers.get("Vary"), "Origin, Accept-Encoding");
    EXPECT_NE(headers.get("Content-Length"), "2000");
    EXPECT_FALSE(headers.has("Accept-Ranges") || headers.has("Content-Digest"));
  }
  const Reply plain = gateway.get();
  EXPECT_EQ(plain.headers.get("Vary"), "Origin, Accept-Encoding");
  EXPECT_EQ(plain.headers.get("ETag"), "\"a\"");
  EXPECT_EQ(
      reply_to({304, {{"ETag", "\"a\""}}}, {.headers = {{"If-None-Match", "W/\"a\""}}}).headers.get("ETag"),
      "W/\"a\"");
  EXPECT_EQ(gateway.metric(R"(compression_input_bytes_total{encoding="gzip"})"), 2000);
}

TEST_F(Compress, LeavesAloneWhatItMust) {
  serve("compress");
  for (const Reply& upstream :
       std::vector<Reply>{{200, {json}, text.substr(0, 1023)},
                          {200, {{"Content-Type", "image/png"}}, text},
                          {200, {}, text},
                          {200, {json, {"Cache-Control", "public, no-transform"}}, text},
                          {200, {json, {"Content-Encoding", "deflate"}}, text},
                          {206, {json, {"Content-Range", "bytes 0-1999/5000"}}, text}})
    EXPECT_EQ(reply_to(upstream).body, upstream.body) << upstream;
  EXPECT_EQ(reply_to({200, {json}, text}, {.headers = {{"Cache-Control", "no-transform"}}}).body, text);
}

TEST_F(Compress, TakesItsOptions) {
  serve(
      "{compress: {encodings: [gzip, br], min_size: 10, types: [Application/Wasm, font/*]}}, "
      "{request_headers: {remove: [Accept-Encoding]}}");
  for (const std::string type : {"application/wasm", "FONT/ttf", "text/plain"}) {
    const Reply reply = reply_to({200, {{"Content-Type", type}}, "0123456789"},
                                 {.headers = {{"Accept-Encoding", "zstd, br"}}});
    EXPECT_EQ(reply.headers.get("Content-Encoding"), type == "text/plain" ? "" : "gzip") << type;
  }
  EXPECT_THAT(ConfigFolder().errors(config("{compress: {types: [json]}}")),
              testing::HasSubstr("no media type"));
}

TEST_F(Compress, FlushesWhenTheUpstreamPauses) {
  serve("compress");
  backend.set_handler([&](Exchange& exchange) {
    exchange.send_head(200, {{"Content-Type", "text/event-stream"}});
    exchange.send("data: 1\n\n");
    if (exchange.wait(gate)) exchange.finish({{"X-Sum", "1"}});
  });
  Call call = gateway.start({.headers = {{"Accept-Encoding", "gzip"}}});
  std::string event(9, '\0');
  z_stream stream{.next_out = reinterpret_cast<Bytef*>(event.data()), .avail_out = 9};
  inflateInit2(&stream, MAX_WBITS + 16);
  for (std::string byte; stream.avail_out > 0 && !(byte = call.read(1)).empty();
       inflate(&stream, Z_SYNC_FLUSH)) {
    stream.next_in = reinterpret_cast<Bytef*>(byte.data());
    stream.avail_in = 1;
  }
  inflateEnd(&stream);
  EXPECT_EQ(event, "data: 1\n\n");
  gate.open();
  EXPECT_EQ(call.reply().trailers.get("X-Sum"), "1");
}

TEST_F(Compress, CutsOffWhatTheUpstreamCutOff) {
  serve("compress");
  backend.set_handler([&](Exchange& exchange) {
    exchange.send_head(200, {json});
    exchange.send(text);
  });
  EXPECT_FALSE(gateway.get("/", {{"Accept-Encoding", "gzip"}}).complete);
}

TEST_F(Compress, EncodesACachedReplyOnceInEitherOrder) {
  int replies = 0;
  for (const char* filters : {"compress, cache", "cache, compress"}) {
    serve(filters);
    for (const std::size_t size : {2000, 900'000}) {
      const std::string target = fmt::format("/{}", ++replies);
      const std::string body = text_of_size(size);
      backend.set_handler(answer_with({200, {json, for_an_hour, {"ETag", "\"a\""}}, body}));
      for (const std::string_view encoding : compression::encoding_names) {
        const Request request{.target = target, .headers = {{"Accept-Encoding", std::string(encoding)}}};
        for (Call& call : start_all({request, request, request})) EXPECT_TRUE(decoded(call.reply()) == body);
        const Reply hit = gateway.fetch(request);
        EXPECT_EQ(hit.headers.get("Content-Encoding"), encoding);
        EXPECT_EQ(hit.headers.get("Content-Length"), std::to_string(hit.body.size()));
        EXPECT_EQ(gateway.metric(fmt::format(R"(compressions_total{{encoding="{}"}})", encoding)), replies)
            << filters;
      }
      EXPECT_TRUE(body_of(target) == body);
      EXPECT_EQ(body_of(target, {{"Accept-Encoding", "gzip"}, {"Range", "bytes=0-1499"}}),
                body.substr(0, 1500));
      EXPECT_EQ(gateway.get(target, {{"Accept-Encoding", "gzip"}, {"If-None-Match", "W/\"a\""}}).status, 304);
    }
  }
  EXPECT_EQ(backend.count(), replies);
}

}  // namespace
}  // namespace tidegate::test
