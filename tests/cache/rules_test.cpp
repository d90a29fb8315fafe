#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/message.hpp"
#include "tidegate/cache/freshness.hpp"
#include "tidegate/cache/request_terms.hpp"
#include "tidegate/cache/selector.hpp"
#include "tidegate/cache/storability.hpp"
#include "tidegate/cache/validation.hpp"

namespace tidegate::test {
namespace {

using cache::Defaults;
using cache::Directives;
using cache::Obstacle;
using Use = cache::Freshness::Use;

const std::string date = "Sun, 06 Nov 1994 08:49:37 GMT";
constexpr Time start{1000h};

http::Headers headers_of(const Headers& lines) {
  http::Headers headers;
  for (const auto& [name, value] : lines) headers.add(name, value);
  return headers;
}

/// A reply that arrives at `start`, which is `date` on the wall clock.
struct Arrived {
  explicit Arrived(const Headers& lines, int status = 200, Duration delay = 0s)
      : response{.status = status, .headers = headers_of(lines)},
        freshness(response, directives, {start - delay, start, parse_http_date(date).value()}) {}

  Duration fresh_for(const Defaults& defaults = {}) const { return freshness.remaining(defaults, start); }
  Obstacle obstacle(const Defaults& defaults = {}) const {
    return obstacle_in(response, directives, freshness, defaults);
  }
  Use use(Duration later, std::string_view request = "", const Defaults& defaults = {}) const {
    return freshness.use_for(Directives::parse(request), defaults, start + later);
  }

  http::Response response;
  Directives directives = Directives::of_response(response.headers);
  cache::Freshness freshness;
};

Arrived saying(const std::string& directives, int status = 200) {
  return Arrived({{"Cache-Control", directives}}, status);
}

TEST(HttpDate, TakesThreeFormsInAnyCase) {
  for (const char* text :
       {"Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994",
        "SUN, 06 nov 1994 08:49:37 gMT", "Sun, 6 Nov 1994 08:49:37 GMT"})
    EXPECT_EQ(parse_http_date(text), 784'111'777'000'000) << text;
  for (const char* text : {"", "0", "Sun, 06 Nov 1994 08:49:37 UTC", "Sun, 06 Nov 94 08:49:37 GMT",
                           "Sun 06 Nov 1994 08:49:37 GMT", "Sun, 06  Nov 1994 08:49:37 GMT",
                           "Sun, 06-Nov-1994 08:49:37 GMT", "Sun, 06 Nov 1994 8:49:37 GMT",
                           "Sun, 06 Nov 1994 08.49.37 GMT", "Sun, 06 Nov 1994 08:49:37 GMT, more"})
    EXPECT_EQ(parse_http_date(text), std::nullopt) << text;
}

TEST(CacheRules, ReadTheLifetimeFromCacheControl) {
  const std::vector<std::pair<std::string, Duration>> cases = {
      {"max-age=60", 60s},
      {"other, MAX-age=0060", 60s},
      {"max-age=\"60\"", 60s},
      {"max-age='60'", 0s},
      {"max-age=-60", 0s},
      {"max-age=6.0", 0s},
      {"max-age=60, max-age=5", 5s},
      {"max-age=60, s-maxage=5", 5s},
      {"s-maxage=60, max-age=5", 60s},
      {"x=\"a, max-age=60\", max-age=5", 5s},
      {"max-age=60, no-cache", 0s},
      {"max-age=99999999999999999999", cache::longest_span}};
  for (const auto& [directives, lifetime] : cases)
    EXPECT_EQ(saying(directives).fresh_for(), lifetime) << directives;
}

TEST(CacheRules, ReadExpiresAgainstDate) {
  const Header in_a_minute{"Expires", "Sun, 06 Nov 1994 08:50:37 GMT"};
  EXPECT_EQ(Arrived({in_a_minute, {"Date", date}}).fresh_for(), 60s);
  EXPECT_EQ(Arrived({in_a_minute, {"Date", "soon"}}).fresh_for(), 60s);
  EXPECT_EQ(Arrived({in_a_minute, {"Date", "Sun, 06 Nov 1994 08:50:27 GMT"}}).fresh_for(), 10s);
  EXPECT_EQ(Arrived({in_a_minute, {"Cache-Control", "max-age=5"}}).fresh_for(), 5s);
  EXPECT_EQ(Arrived(Headers{in_a_minute, in_a_minute}).fresh_for(), 0s);
  EXPECT_EQ(Arrived(Headers{{"Expires", "0"}}).fresh_for({.ttl = 1h}), 0s);
  EXPECT_EQ(Arrived(Headers{{"Expires", "Fri, 31 Dec 9999 23:59:59 GMT"}}).fresh_for(), cache::longest_span);
}

TEST(CacheRules, CountTheAgeThatAReplyCameWith) {
  const Header minute{"Cache-Control", "max-age=60"};
  for (const auto& [age, left] : std::vector<std::pair<std::string, Duration>>{
           {"10", 50s}, {"10, 99", 50s}, {"100", -40s}, {"-5", 60s}, {"5.0", 60s}})
    EXPECT_EQ(Arrived({minute, {"Age", age}}).fresh_for(), left) << age;
  EXPECT_EQ(Arrived({minute, {"Age", "10"}}, 200, 2s).fresh_for(), 48s);
  const Header old{"Date", "Sun, 06 Nov 1994 08:49:06 GMT"};
  EXPECT_EQ(Arrived({minute, old}).fresh_for(), 30s);
  EXPECT_EQ(Arrived({old}, 200, 2s).fresh_for({.ttl = 5s}), 5s);
}

TEST(CacheRules, GiveDefaultsOnlyToRepliesThatStateNothing) {
  EXPECT_EQ(saying("max-age=5").fresh_for({.ttl = 1h}), 5s);
  EXPECT_EQ(Arrived({}, 404).fresh_for({.ttl = 1h}), 1h);
  for (const int status : {201, 302, 403, 500})
    EXPECT_EQ(Arrived({}, status).obstacle({.ttl = 1h}), Obstacle::no_freshness) << status;
  EXPECT_EQ(saying("public", 302).fresh_for({.ttl = 1h}), 1h);
  EXPECT_EQ(Arrived(Headers{{"Pragma", "no-cache"}}).fresh_for({.ttl = 1h}), 0s);
  const Arrived modified(Headers{{"Last-Modified", "Sun, 06 Nov 1994 07:49:37 GMT"}});
  EXPECT_EQ(modified.fresh_for(), 0s);
  EXPECT_EQ(modified.fresh_for({.is_heuristic = true}), 6min);
  EXPECT_EQ(
      Arrived(Headers{{"Last-Modified", "Tue, 06 Nov 1990 07:49:37 GMT"}}).fresh_for({.is_heuristic = true}),
      24h);
}

TEST(CacheRules, PreferAValidCdnCacheControl) {
  const auto with = [](const std::string& value) {
    return Arrived({{"Cache-Control", "max-age=5"}, {"CDN-Cache-Control", value}});
  };
  EXPECT_EQ(with("other, max-age=60").fresh_for(), 60s);
  EXPECT_EQ(with("private").obstacle(), Obstacle::is_private);
  for (const char* invalid : {"", "max-age=60, &&", "max-age=\"60\"", "MAX-AGE=60"})
    EXPECT_EQ(with(invalid).fresh_for(), 5s) << invalid;
}

TEST(CacheRules, SayWhatMayNotBeStored) {
  const Header minute{"Cache-Control", "max-age=60"};
  EXPECT_EQ(saying("max-age=60", 599).obstacle(), Obstacle::none);
  EXPECT_EQ(saying("max-age=60, No-Store").obstacle(), Obstacle::no_store);
  for (const Header& header : Headers{{"Surrogate-Control", "no-store"}, {"X-Accel-Expires", "0"}})
    EXPECT_EQ(Arrived(Headers{minute, header}).obstacle(), Obstacle::no_store);
  EXPECT_EQ(saying("max-age=60; private").obstacle(), Obstacle::no_store);
  EXPECT_EQ(saying("max-age=60, private=\"X-A, X-B\"").obstacle(), Obstacle::is_private);
  EXPECT_EQ(saying("max-age=60, no-store, must-understand").obstacle(), Obstacle::none);
  EXPECT_EQ(saying("max-age=60, no-store, must-understand", 599).obstacle(), Obstacle::no_store);
  for (const int status : {304, 412, 416, 429, 431})
    EXPECT_EQ(saying("max-age=60", status).obstacle(), Obstacle::status) << status;
  EXPECT_EQ(Arrived({{"Cache-Control", "public, max-age=60"}, {"set-cookie", "a=b"}}).obstacle(),
            Obstacle::set_cookie);
  EXPECT_EQ(Arrived({minute, {"Vary", "X-A"}, {"Vary", ", *"}}).obstacle(), Obstacle::vary);
  EXPECT_EQ(Arrived({minute, {"Content-Type", "text/event-stream; charset=utf-8"}}).obstacle(),
            Obstacle::event_stream);
  EXPECT_EQ(Arrived(Headers()).obstacle(), Obstacle::no_freshness);
  EXPECT_EQ(Arrived(Headers()).obstacle({.stale_if_error = 1s}), Obstacle::none);
  EXPECT_EQ(Arrived({{"Cache-Control", "no-cache"}, {"ETag", "\"a\""}}).obstacle(), Obstacle::none);
}

TEST(CacheRules, HeedWhatARequestAsks) {
  const Arrived reply = saying("max-age=60");
  EXPECT_EQ(reply.use(59s), Use::fresh);
  EXPECT_EQ(reply.use(60s), Use::must_validate);
  EXPECT_EQ(reply.use(10s, "max-age=20, min-fresh=40"), Use::fresh);
  for (const char* request : {"no-cache", "max-age=0", "max-age=5", "min-fresh=55"})
    EXPECT_EQ(reply.use(10s, request), Use::must_validate) << request;
  EXPECT_EQ(reply.use(70s, "max-stale=20"), Use::stale);
  EXPECT_EQ(reply.use(90s, "max-stale=20"), Use::must_validate);
  EXPECT_EQ(reply.use(24h, "max-stale"), Use::stale);
  const Arrived never_fresh(Headers{{"ETag", "\"a\""}});
  EXPECT_EQ(never_fresh.use(1s, "max-stale"), Use::must_validate);
  EXPECT_FALSE(never_fresh.freshness.can_replace_error(Directives::parse("stale-if-error=60"), {}, start));
  EXPECT_TRUE(cache::RequestTerms::of({.headers = headers_of({{"Pragma", "no-cache"}})}).directives.no_cache);
  EXPECT_FALSE(
      cache::RequestTerms::of({.headers = headers_of({{"Pragma", "no-cache"}, {"Cache-Control", "other"}})})
          .directives.no_cache);
}

TEST(CacheRules, ServeStaleWithinTheWindowsUnlessTheReplyForbidsIt) {
  const Defaults lenient{.stale_while_revalidate = 1h, .stale_if_error = 1h};
  const Arrived own = saying("s-maxage=60, stale-while-revalidate=10, stale-if-error=20");
  EXPECT_EQ(own.use(69s, "", lenient), Use::stale_while_revalidating);
  EXPECT_EQ(own.use(70s, "", lenient), Use::must_validate);
  EXPECT_EQ(own.use(69s, "max-age=100", lenient), Use::must_validate);
  EXPECT_EQ(own.use(69s, "max-age=100, max-stale", lenient), Use::stale_while_revalidating);
  EXPECT_TRUE(own.freshness.can_replace_error({}, lenient, start + 79s));
  EXPECT_FALSE(own.freshness.can_replace_error({}, lenient, start + 80s));
  EXPECT_EQ(saying("max-age=60").use(30min, "", lenient), Use::stale_while_revalidating);
  for (const char* strict : {"must-revalidate", "proxy-revalidate", "no-cache", "s-maxage=60"}) {
    const Arrived reply = saying(fmt::format("max-age=60, {}", strict));
    EXPECT_EQ(reply.use(61s, "max-stale", lenient), Use::must_validate) << strict;
    EXPECT_FALSE(reply.freshness.can_replace_error({}, lenient, start + 61s)) << strict;
  }
}

bool are_one_variant(const std::string& vary, const Headers& one, const Headers& other) {
  const auto selector =
      cache::Selector::of(headers_of({{"Vary", vary}}), cache::Selector::Audience::everyone);
  std::string first;
  std::string second;
  selector.append_variant(first, headers_of(one), {});
  selector.append_variant(second, headers_of(other), {});
  return first == second;
}

TEST(CacheRules, TellVariantsApartByMeaning) {
  EXPECT_TRUE(are_one_variant("A", {{"A", "1, 2"}, {"B", "1"}}, {{"a", "1"}, {"a", "2"}}));
  EXPECT_TRUE(are_one_variant("Accept-Encoding", {{"Accept-Encoding", "gzip, br"}},
                              {{"Accept-Encoding", "BR,gzip"}}));
  EXPECT_FALSE(
      are_one_variant("Accept-Language", {{"Accept-Language", "de, en"}}, {{"Accept-Language", "en, de"}}));
  EXPECT_FALSE(are_one_variant("Accept-Language", {{"Accept-Language", "de"}}, {{"Accept-Language", "d e"}}));
  EXPECT_FALSE(are_one_variant("A", {{"A", "1"}}, {{"A", "1,"}}));
  EXPECT_FALSE(are_one_variant("A", {{"A", "x"}}, {{"A", "X"}}));
  EXPECT_FALSE(are_one_variant("A", {{"A", "1,2"}}, {{"A", "2,1"}}));
  EXPECT_FALSE(are_one_variant("A", {{"A", "\"1, 2\""}}, {{"A", "\"1,2\""}}));
  EXPECT_FALSE(are_one_variant("A", {{"A", ""}}, {}));
  EXPECT_FALSE(are_one_variant("A, B", {{"A", "1"}}, {{"B", "1"}}));
  EXPECT_FALSE(are_one_variant("A B", {{"B", "1"}}, {{"B", "2"}}));
  EXPECT_FALSE(are_one_variant("X-User", {{"X_User", "1"}}, {}));
}

TEST(CacheRules, JudgeAClientsConditions) {
  const Arrived reply({{"ETag", "W/\"a,b\""}, {"Last-Modified", date}});
  const auto holds = [&](const Headers& request) {
    return cache::is_not_modified(headers_of(request), reply.response);
  };
  EXPECT_TRUE(holds({{"If-None-Match", "\"x\", \"a,b\""}}));
  EXPECT_TRUE(holds({{"If-None-Match", "*"}}));
  EXPECT_TRUE(holds({{"If-Modified-Since", date}}));
  EXPECT_FALSE(holds({{"If-Modified-Since", "Sun, 06 Nov 1994 08:49:36 GMT"}}));
  EXPECT_FALSE(holds({{"If-Modified-Since", "never"}}));
  EXPECT_FALSE(holds({{"If-None-Match", "\"x\""}, {"If-Modified-Since", date}}));
  EXPECT_FALSE(cache::is_not_modified(headers_of({{"If-None-Match", "*"}}), Arrived({}, 404).response));
}

TEST(CacheRules, UpdateAHeadFromA304) {
  http::Headers stored =
      headers_of({{"ETag", "\"a\""}, {"Kept", "1"}, {"New", "1"}, {"Content-Encoding", "gzip"}});
  EXPECT_FALSE(cache::update_from(headers_of({{"ETag", "\"b\""}, {"Kept", "2"}}), stored));
  EXPECT_TRUE(cache::update_from(
      headers_of({{"New", "2"}, {"New", "3"}, {"Content-Length", "0"}, {"Content-Encoding", "br"}}), stored));
  EXPECT_EQ(stored.joined("Kept"), "1");
  EXPECT_EQ(stored.joined("New"), "2, 3");
  EXPECT_EQ(stored.joined("Content-Encoding"), "gzip");
  EXPECT_EQ(stored.find("Content-Length"), std::nullopt);
}

TEST(CacheRules, FindOneRange) {
  using Range = cache::ByteRange;
  const http::Response reply{.status = 200, .headers = headers_of({{"ETag", "\"a\""}}), .length = 10};
  const std::vector<std::pair<std::string, std::optional<Range>>> cases = {
      {"bytes=0-1", Range{0, 2}},
      {"bytes=4-", Range{4, 6}},
      {"bytes=-3", Range{7, 3}},
      {"bytes=-30", Range{0, 10}},
      {"bytes=8-99999999999999999999999", Range{8, 2}},
      {"bytes=10-", Range{}},
      {"bytes=-0", Range{10, 0}},
      {"bytes=0-1,3-4", std::nullopt},
      {"bytes=5-2", std::nullopt},
      {"bytes=-", std::nullopt},
      {"bytes=3", std::nullopt},
      {"items=0-1", std::nullopt}};
  for (const auto& [text, range] : cases)
    EXPECT_EQ(cache::range_of(headers_of({{"Range", text}}), reply), range) << text;
  for (const std::string validator : {"\"a\"", "\"b\"", "W/\"a\"", date.c_str()})
    EXPECT_EQ(
        cache::range_of(headers_of({{"Range", "bytes=0-1"}, {"If-Range", validator}}), reply).has_value(),
        validator == "\"a\"")
        << validator;
}

}  // namespace
}  // namespace tidegate::test
