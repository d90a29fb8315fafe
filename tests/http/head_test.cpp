#include "tidegate/http1/head.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "tidegate/base/text.hpp"
#include "tidegate/http/field_syntax.hpp"
#include "tidegate/http/headers.hpp"

namespace tidegate::http1 {
namespace {

using http::Field;

// RFC 9110, section 5.6.2.
constexpr std::string_view token_characters =
    "!#$%&'*+-.^_`|~0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

// Three of the words in which a value is scanned.
constexpr std::size_t width = 40;

/// "name=value;" for each header but Host.
std::string listed(const http::Headers& headers) {
  std::string text;
  for (const http::Header& header : headers) {
    if (header.field != Field::host) text.append(header.name).append("=").append(header.value).append(";");
  }
  return text;
}

/// What is read from a head that begins with these header lines, or "refused".
std::string in_request(const std::string& lines) {
  const std::string head = "GET / HTTP/1.1\r\n" + lines + "\r\nHost: a\r\n\r\n";
  http::Request request;
  Framing framing;
  return parse_request(head, request, framing).empty() ? listed(request.headers) : "refused";
}

std::string in_reply(const std::string& lines) {
  const std::string head = "HTTP/1.1 200 OK\r\n" + lines + "\r\n\r\n";
  http::Response response;
  Framing framing;
  return parse_response(head, response, framing).empty() ? listed(response.headers) : "refused";
}

TEST(HeadFields, TakeEveryByteInAValueButAControlCharacter) {
  for (int byte = 0; byte < 256; ++byte) {
    const bool allowed = byte == '\t' || (byte >= 0x20 && byte != 0x7f);
    for (std::size_t at = 0; at < width; ++at) {
      SCOPED_TRACE(testing::Message() << "byte " << byte << " at " << at);
      std::string value(width, 'v');
      value[at] = static_cast<char>(byte);
      const std::string expected = allowed ? "A=" + std::string(trim(value)) + ";" : "refused";

      ASSERT_EQ(http::field_value_length(value), allowed ? width : at);
      ASSERT_EQ(in_request("A:" + value), expected);
      ASSERT_EQ(in_reply("A:" + value), expected);
    }
  }
}

TEST(HeadFields, TakeOnlyTokenCharactersInAName) {
  for (int byte = 0; byte < 256; ++byte) {
    const bool allowed = token_characters.find(static_cast<char>(byte)) != std::string_view::npos;
    for (std::size_t at = 0; at < width; ++at) {
      SCOPED_TRACE(testing::Message() << "byte " << byte << " at " << at);
      std::string name(width, 'n');
      name[at] = static_cast<char>(byte);
      std::string expected = allowed ? name + "=1;" : "refused";
      if (byte == ':' && at > 0) expected = name.substr(0, at) + "=" + name.substr(at + 1) + ":1;";

      ASSERT_EQ(http::token_length(name), allowed ? width : at);
      ASSERT_EQ(in_request(name + ":1"), expected);
      ASSERT_EQ(in_reply(name + ":1"), expected);
    }
  }
}

TEST(HeadEnd, IsFoundAtAnyPlaceHoweverTheBytesArrive) {
  using State = http1::HeadScanner::State;
  for (std::size_t length = 1; length < 50; ++length) {
    for (const auto& [ending, state] : {std::pair{"\r\n\r\n", State::complete},
                                        {"\n", State::bare_line_feed},
                                        {"\r\n\n", State::bare_line_feed}}) {
      const std::string head = "a\r\n" + std::string(length, 'b') + ending;
      const std::string bytes = head + std::string(20, 'c') + "\r\n\r\n";
      for (std::size_t first_read = 0; first_read < head.size(); ++first_read) {
        http1::HeadScanner scanner;
        ASSERT_EQ(scanner.scan(bytes.substr(0, first_read), 1000), State::incomplete) << head;
        ASSERT_EQ(scanner.scan(bytes, 1000), state) << head;
        if (state != State::complete) continue;
        ASSERT_EQ(scanner.take(), head.size());
      }
    }
  }
}

TEST(HeadFields, AreUnfoldedInAReply) {
  EXPECT_EQ(in_reply("A: one \r\n two\r\n\t three \r\nB: 2"), "A=one two three;B=2;");
  EXPECT_EQ(in_reply("A:\r\n one"), "A=one;");
  EXPECT_EQ(in_reply("A: one\r\n \r\n two"), "A=one two;");
  EXPECT_EQ(in_reply("A: one\r\n B: 2"), "A=one B: 2;");
  EXPECT_EQ(in_reply("A: one\r\n t\rwo"), "refused");
}

TEST(HeadFields, MayNotBeFoldedInARequest) {
  for (const char* lines : {"A: one\r\n two", "A: one\r\n\ttwo", "A: one\r\n B: 2", "A: one\r\n "})
    EXPECT_EQ(in_request(lines), "refused") << lines;
}

TEST(HeadFields, MayHaveNoWhitespaceBeforeTheColonOrTheFirstName) {
  for (const char* lines : {"A : 1", "A\t: 1", " A: 1", "\tA: 1", " \r\nA: 1"}) {
    EXPECT_EQ(in_request(lines), "refused") << lines;
    EXPECT_EQ(in_reply(lines), "refused") << lines;
  }
}

TEST(HeadFields, NeedAConnectionThatIsAListOfNames) {
  for (const char* lines : {"Connection: keep alive", "Connection: close;a", "Connection: a, \"close\"",
                            "Connection: close\r\nConnection: a b", "Proxy-Connection: keep alive"}) {
    EXPECT_EQ(in_request(lines), "refused") << lines;
    EXPECT_EQ(in_reply(lines), "refused") << lines;
  }
  EXPECT_EQ(in_request("Connection: close, ,\ta,\r\nA: 1\r\nB: 2"), "B=2;");
  EXPECT_EQ(in_request("Connection: " + std::string(999, ',') + "a\r\nA: 1\r\nB: 2"), "B=2;");
  EXPECT_EQ(in_request("Connection: " + std::string(1000, ',') + "a\r\nA: 1"), "refused");
}

const std::map<std::string, Field> known_fields = {
    {"authorization", Field::authorization},
    {"connection", Field::connection},
    {"content-length", Field::content_length},
    {"content-type", Field::content_type},
    {"cookie", Field::cookie},
    {"date", Field::date},
    {"expect", Field::expect},
    {"forwarded", Field::forwarded_other},
    {"grpc-status", Field::grpc_status},
    {"host", Field::host},
    {"http2-settings", Field::http2_settings},
    {"keep-alive", Field::keep_alive},
    {"origin", Field::origin},
    {"proxy-authenticate", Field::proxy_auth},
    {"proxy-authorization", Field::proxy_auth},
    {"proxy-connection", Field::proxy_connection},
    {"te", Field::te},
    {"trailer", Field::trailer},
    {"transfer-encoding", Field::transfer_encoding},
    {"upgrade", Field::upgrade},
    {"user-agent", Field::user_agent},
    {"x-forwarded-for", Field::x_forwarded_for},
    {"x-forwarded-host", Field::x_forwarded_host},
    {"x-forwarded-port", Field::forwarded_other},
    {"x-forwarded-proto", Field::x_forwarded_proto},
    {"x-real-ip", Field::forwarded_other},
    {"x-request-id", Field::x_request_id},
};

Field plain_field_of(const std::string& spelling) {
  std::string name = lowercase(spelling);
  if (known_fields.contains(name)) return known_fields.at(name);
  std::ranges::replace(name, '_', '-');
  return name.starts_with("x-forwarded-") || name == "x-real-ip" ? Field::forwarded_other : Field::other;
}

TEST(FieldNames, AreKnownInBothLetterCases) {
  for (const auto& [name, field] : known_fields) {
    EXPECT_EQ(http::field_of(name), field) << name;
    EXPECT_EQ(http::field_of(uppercase(name)), field) << name;
  }
}

TEST(FieldNames, AreToldFromThoseThatDifferInOneCharacter) {
  for (const auto& known : known_fields) {
    for (std::size_t at = 0; at < known.first.size(); ++at) {
      std::string name = known.first;
      for (const char character : token_characters) {
        name[at] = character;
        ASSERT_EQ(http::field_of(name), plain_field_of(name)) << name;
      }
    }
  }
}

}  // namespace
}  // namespace tidegate::http1
