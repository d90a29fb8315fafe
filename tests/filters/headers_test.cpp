#include <string>

#include <gmock/gmock.h>

#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string edits = "{set: {X-Set: new}, add: {X-Add: more}, remove: [X-Drop]}";
const Headers original{
    {"x-set", "old"}, {"X-Set", "older"}, {"X-Add", "some"}, {"x-drop", "1"}, {"X-Drop", "2"}};

void expect_edited(const Headers& headers) {
  EXPECT_THAT(headers.all("X-Set"), ElementsAre("new"));
  EXPECT_THAT(headers.all("X-Add"), ElementsAre("some", "more"));
  EXPECT_FALSE(headers.has("X-Drop"));
}

TEST(HeaderFilters, SetAddAndRemoveInARequest) {
  Backend backend;
  ASSERT_EQ(TestGateway(proxy_behind("{request_headers: " + edits + "}", backend)).get("/", original).status,
            200);
  expect_edited(backend.last().headers);
}

TEST(HeaderFilters, SetAddAndRemoveInAResponse) {
  Backend backend(answer_with({.headers = original}));
  expect_edited(TestGateway(proxy_behind("{response_headers: " + edits + "}", backend)).get().headers);
}

TEST(HeaderFilters, WorkOnTheValuesThatAMessageHas) {
  const std::string changes =
      "{replace: {X-Set: new, X-Absent: new}, rename: {X-Drop: X-Add, X-Absent: X-Kept}, copy: {X-Add: "
      "X-Copy}, "
      "dedupe: {X-First: first, X-Last: last, X-Unique: unique}, substitute: {X-Url: {pattern: '(pw)=[^&]*', "
      "with: '{1}=*'}}}";
  Headers given = original;
  given.insert(given.end(), {{"X-Kept", "mine"}, {"X_Absent", "forged"}, {"X-Url", "pw=a&b&pw=c"}});
  for (const char* value : {"a", "b", "a", "c"})
    given.insert(given.end(), {{"X-First", value}, {"X-Last", value}, {"X-Unique", value}});
  const Backend backend(answer_with({.headers = given}));
  const Reply reply =
      TestGateway(
          proxy_behind("{request_headers: " + changes + "}, {response_headers: " + changes + "}", backend))
          .get("/", given);

  for (const Headers& headers : {backend.last().headers, reply.headers}) {
    for (const auto& [name, values] : Headers{{"X-Set", "new"},
                                              {"X-Absent", ""},
                                              {"X_Absent", ""},
                                              {"X-Drop", ""},
                                              {"X-Add", "1, 2"},
                                              {"X-Kept", "mine"},
                                              {"X-Copy", "1, 2"},
                                              {"X-First", "a"},
                                              {"X-Last", "c"},
                                              {"X-Unique", "a, b, c"},
                                              {"X-Url", "pw=*&b&pw=*"}})
      EXPECT_EQ(headers.get(name), values) << name;
  }
}

TEST(HeaderFilters, FillInWhatIsKnownOfTheRequest) {
  Backend backend;
  TestGateway gateway(proxy_to(backend, "",
                               "match: {path: \"/users/{id}\"}, filters: [{request_headers: {set: {"
                               "X-Facts: \"{client_ip} {route} {id} {header.X-In} {query.page}\", "
                               "X-Trace: \"{request_id}\", X-Plain: \"{other} {}\"}}}]"));

  const Reply reply = gateway.get("/users/7?page=2", {{"x-in", "hello"}});

  EXPECT_EQ(backend.last().headers.get("X-Facts"), "127.0.0.1 all 7 hello 2");
  EXPECT_EQ(backend.last().headers.get("X-Trace"), reply.headers.get("X-Request-Id"));
  EXPECT_EQ(backend.last().headers.get("X-Plain"), "{other} {}");
}

TEST(HeaderFilters, RemoveAClientsCopyWhenTheValueIsMissingOrUnfit) {
  Backend backend;
  TestGateway gateway(proxy_behind("{request_headers: {set: {X-Name: \"{query.name}\"}}}", backend));

  for (const char* target : {"/", "/?name=a%0D%0AX-Extra:%201", "/?name=a%00"}) {
    ASSERT_EQ(gateway.get(target, {{"X-Name", "mine"}}).status, 200);
    EXPECT_FALSE(backend.last().headers.has("X-Name")) << target;
    EXPECT_FALSE(backend.last().headers.has("X-Extra")) << target;
  }
}

TEST(HeaderFilters, CannotBeUndoneByAClientsConnectionHeader) {
  Backend backend;
  TestGateway gateway(proxy_behind("{request_headers: {set: {X-Tier: free}}}", backend));

  ASSERT_EQ(gateway.get("/", {{"Connection", "X-Tier"}}).status, 200);

  EXPECT_EQ(backend.last().headers.get("X-Tier"), "free");
}

TEST(HeaderFilters, RefuseANameThatNoHeaderCanHave) {
  EXPECT_THAT(start_error(respond_behind("{request_headers: {set: {\"X Name\": a}}}")), HasSubstr("X Name"));
}

}  // namespace
}  // namespace tidegate::test
