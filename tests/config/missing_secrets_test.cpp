#include <gmock/gmock.h>

#include "support/config_folder.hpp"

namespace tidegate::test {
namespace {

using testing::HasSubstr;

TEST(MissingSecrets, AreAssumedValidWhereverTheyStand) {
  const ConfigFolder folder;
  const std::string text = R"(
      listeners:
        - {address: "${NO_IP}:${NO_PORT}", tls: {certificates: [{cert: no.pem, key: no.key}], client_ca: no-ca.pem}}
      admin: {address: "127.0.0.1:${NO_PORT}", token: "${file:no-token}"}
      server: {workers: "${NO_N}", trusted_proxies: ["${NO_NET}"], watch_config: "${NO_FLAG}"}
      log: {level: "${NO_LEVEL}"}
      redis: {url: "${NO_REDIS}", username: me, password: "${NO_PW}"}
      consumers:
        a: {api_keys: ["${NO_A}", "sha256:${NO_HASH}"], password: "${NO_PW}"}
        b: {api_keys: ["${NO_B}"]}
      upstreams:
        u:
          endpoints: ["${NO_E1}", "${NO_E2}", "${NO_HOST}:${NO_PORT}"]
          timeouts: {connect: "${NO_SPAN}"}
          tls: {ca: no-ca.pem, cert: no.pem, key: "${NO_DIR}/no.key"}
      routes:
        - name: r
          match: {hosts: ["${NO_HOST}"], path: "${NO_BASE}/{id}", methods: "${NO_METHOD}"}
          rewrite: {path: "/{id}"}
          upstream: u
          filters:
            - jwt: {secret: "${NO_PW}"}
            - jwt: {public_key: no.pem}
            - jwt: {jwks_file: no.json}
            - jwt: {jwks_url: "${NO_URL}", issuer: us}
            - rate_limit: {limit: "${NO_N}", per: "${NO_SPAN}", key: "${NO_KEY}"}
            - fault: {status: "${NO_N}"}
            - request_headers: {set: {Authorization: "Bearer ${NO_PW}"}})";

  const gateway::Loaded loaded = folder.load(text, config::Secrets::may_be_missing);

  EXPECT_EQ(folder.lines(loaded.errors) + folder.lines(loaded.warnings) + folder.lines(loaded.notes), "");
  EXPECT_THAT(loaded.missing,
              testing::IsSupersetOf<std::string>(
                  {"the variable NO_PW", "the file " + (folder.path() / "no-token").string()}));
  EXPECT_THAT(folder.errors(text), HasSubstr("NO_PW is not set"));
}

TEST(MissingSecrets, AreAssumedToBeInsideTheirFence) {
  const ConfigFolder folder;
  folder.write("team.yaml", "routes: [{name: r, match: {hosts: '${NO_A}', prefix: '${NO_B}'}, respond: {}}]");
  EXPECT_TRUE(
      folder.load("include: [{files: team.yaml, hosts: a, prefixes: /a}]", config::Secrets::may_be_missing)
          .snapshot);
}

TEST(MissingSecrets, HideNoOtherError) {
  const ConfigFolder folder;
  const auto errors = [&](std::string_view text) {
    return folder.lines(folder.load(text, config::Secrets::may_be_missing).errors);
  };
  EXPECT_THAT(errors("admin: {token: '${NO_A}', address: nonsense}"), HasSubstr("admin.address"));
  EXPECT_THAT(errors("filters: [{jwt: {jwks_file: no.json, secret: '${NO_A}'}}]"),
              HasSubstr("cannot be combined"));
  EXPECT_THAT(errors("include: no.yaml"), HasSubstr("cannot read no.yaml"));
  EXPECT_THAT(errors("routes: [{name: r, upstream: '${NO_A}'}]"), HasSubstr("cannot be assumed"));
  EXPECT_THAT(errors("filters: ['${NO_A}']"), HasSubstr("cannot be assumed"));
  folder.write("bad.pem", "nonsense");
  EXPECT_THAT(errors("filters: [{jwt: {public_key: bad.pem}}]"), HasSubstr("bad.pem"));
}

}  // namespace
}  // namespace tidegate::test
