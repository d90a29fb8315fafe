#include <gmock/gmock.h>

#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string notes_for(const std::string& config) {
  return shown(TestGateway(config), "last_reload/notes");
}

std::string setting(const std::string& value) {
  return "routes: [{name: a, match: {path: '/{id}'}, filters: [{request_headers: {set: {X-A: '" + value +
         "'}}}], respond: {}}]";
}

TEST(ConfigNotes, NameAMisspeltPlaceholderAndNoOtherBraces) {
  EXPECT_THAT(notes_for(setting("{consumr}")), AllOf(HasSubstr("note: "), HasSubstr("{consumer}")));
  EXPECT_THAT(notes_for(setting("{claims.sub}")), HasSubstr("{claim.sub}"));
  EXPECT_EQ(notes_for(setting(R"({id} {consumer} {"a": 1} {} {3F2504E0-4F89-11D3-9A0C-0305E82C3301})")),
            "[]");
}

TEST(ConfigNotes, NameAnotherRoutersParameters) {
  const auto matching = [](const std::string& match) {
    return "routes: [{name: a, match: {" + match + "}, respond: {}}]";
  };

  for (const char* match : {"path: '/t/:id'", "prefix: '/t/:id'", "path: '/t/<id>'"})
    EXPECT_THAT(notes_for(matching(match)), HasSubstr("write {id}")) << match;
  EXPECT_THAT(notes_for(matching("path: '/files/*'")), HasSubstr("no wildcard"));
  EXPECT_EQ(notes_for(matching("path: '/v1/jobs:cancel'")), "[]");
}

TEST(ConfigErrors, SayToQuoteAQuestionMarkInBraces) {
  for (const char* path : {"/health?full=1", "/health?", "/h?a=1&b=2"}) {
    EXPECT_THAT(start_error(proxy_to("127.0.0.1:1", yaml("health_check: {path: $1}", path))),
                HasSubstr("needs quotes"))
        << path;
  }
}

TEST(ConfigErrors, SayThatAListsAliasCannotBeSpliced) {
  EXPECT_THAT(start_error("x-common: &common [cors, {max_body: 1MiB}]\n" +
                          respond_behind("*common, {max_body: 1KiB}")),
              AllOf(HasSubstr("alias of the list on line 1"), Not(HasSubstr("quotes"))));
}

TEST(ConfigPage, HidesLiteralCredentialsInHeaders) {
  TestGateway gateway(R"(
      routes:
        - name: a
          match: {headers: {X-Admin-Token: hush-1}, query: {api_key: hush-2}}
          filters:
            - request_headers: {set: {Authorization: Bearer hush-3, X-Team: shop}, add: {Cookie: id=hush-4}}
            - response_headers: {set: {X-Api-Key: hush-5}}
          respond: {headers: {Set-Cookie: id=hush-6}}
  )");

  EXPECT_THAT(gateway.admin("GET", "/config").body, AllOf(HasSubstr("shop"), Not(HasSubstr("hush"))));
  EXPECT_THAT(gateway.admin("GET", "/status").body,
              AllOf(HasSubstr("X-Admin-Token"), Not(HasSubstr("hush"))));
}

}  // namespace
}  // namespace tidegate::test
