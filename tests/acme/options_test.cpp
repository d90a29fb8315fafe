#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/config_folder.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

std::string ordering(std::string_view names, std::string_view acme = "acme: {agree_to_terms: true}") {
  return fmt::format("{}\nlisteners: [{{address: ':443', tls: {{acme: {}}}}}]\nroutes: []\n", acme, names);
}

TEST(AcmeOptions, TakeNamesAsPeopleTypeThem) {
  const ConfigFolder folder;
  const auto snapshot =
      folder.snapshot(ordering("[API.Example.com., ' api.example.com', xn--caf-dma.example]",
                               "acme: {agree_to_terms: yes, storage: certificates}"));
  EXPECT_THAT(snapshot->options.acme_names, testing::ElementsAre("api.example.com", "xn--caf-dma.example"));
  EXPECT_EQ(snapshot->options.acme.value().folder, folder.path() / "certificates");
  EXPECT_FALSE(exists(folder.path() / "certificates"));
}

TEST(AcmeOptions, SayWhyANameCannotBeOrdered) {
  const ConfigFolder folder;
  EXPECT_THAT(folder.errors(ordering("['*.example.com']")),
              HasSubstr("a wildcard needs the DNS-01 challenge"));
  EXPECT_THAT(folder.errors(ordering("[192.0.2.1]")), HasSubstr("no IP address"));
  for (const char* name : {"'https://a.example'", "'a.example:443'", "../a", "a..example", "-a.example",
                           "café.example", "'a.example,b.example'"})
    EXPECT_THAT(folder.errors(ordering(name)), HasSubstr("is not a DNS name")) << name;
}

TEST(AcmeOptions, NameWhatIsMissingOrWrong) {
  const ConfigFolder folder;
  for (const auto& [acme, error] : std::vector<std::pair<const char*, const char*>>{
           {"", "needs a top-level acme"},
           {"acme: {email: a@b.example}", "agree_to_terms"},
           {"acme: {agree_to_terms: false}", "must be true"},
           {"acme: {agree_to_terms: true, directory: 'http://ca.example'}", "must be an https:// URL"},
           {"acme: {agree_to_terms: true, email: 'mailto:a@b.example'}", "is not one address"},
           {"acme: {agree_to_terms: true, storage: redis}", "needs a top-level redis"},
           {"acme: {agree_to_terms: true, storage: 'redis://a'}", "or the word redis"},
           {"acme: {agree_to_terms: true, challenges: [dns-01]}", "unknown value"},
           {"acme: {agree_to_terms: true, eab: {key_id: a, key: '!!'}}", "is not base64"}})
    EXPECT_THAT(folder.errors(ordering("[a.example]", acme)), HasSubstr(error)) << acme;
  EXPECT_THAT(folder.warnings("acme: {agree_to_terms: true}"), HasSubstr("no listener has tls.acme"));
}

TEST(AcmeOptions, HideTheKeyOfAnExternalAccount) {
  const auto snapshot = ConfigFolder().snapshot(
      ordering("a.example", "acme: {agree_to_terms: true, eab: {key_id: a, key: c2VjcmV0}}"));
  EXPECT_THAT(config::to_json(snapshot->options, &snapshot->secrets),
              HasSubstr(R"("eab":{"key_id":"a","key":"<hidden>"})"));
}

}  // namespace
}  // namespace tidegate::test
