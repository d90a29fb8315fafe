#include <gmock/gmock.h>

#include "imported.hpp"
#include "support/yaml.hpp"

namespace tidegate::test {

namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

const std::string pets = yaml(R"(
    openapi: 3.1.0
    servers: [{url: "https://{region}.pets.test/{v}/", variables: {region: {default: eu}, v: {default: v2}}}]
    security: [{key: []}]
    paths:
      /pets/{pet.id}.json: {$ref: "#/components/pathItems/a~1b"}
      /health: {get: {security: [], servers: [{url: "http://probe:81"}]}}
      /health?deep=true: {get: {operationId: deep}}
      /far: {$ref: "other.yaml#/far"}
    components:
      pathItems: {a/b: {get: {operationId: getPet}}}
      securitySchemes: {key: {type: apiKey, in: header, name: X-Key}}
    )");

TEST(OpenApiImport, FollowsServersAndLocalReferences) {
  const Imported imported(pets);
  EXPECT_EQ(imported.fate("/v2/pets/7.json"), "getPet eu.pets.test eu.pets.test /v2/pets/7.json");
  EXPECT_EQ(imported.fate("/v2/pets/7xjson"), "none 404");
  EXPECT_EQ(imported.fate("/health"), "get-health probe-81 probe:81 /health");
  EXPECT_EQ(imported.fate("/v2/health"), "none 404");
  EXPECT_THAT(imported.fate("/v2/health?deep=true"), StartsWith("deep "));
  EXPECT_THAT(imported.report, HasSubstr("8: left out: other.yaml#/far, which is in another file"));
  EXPECT_EQ(import_error("openapi: 3.0.0\npaths:\n  /a: {$ref: '#/paths/~1a'}"),
            "in.yaml:3: #/paths/~1a leads back to itself, or through over 32 references");
}

TEST(OpenApiImport, OffersSecurityInACommentThatWorksOnceUncommented) {
  std::string config = Imported(pets).result.config;
  EXPECT_THAT(config, AllOf(HasSubstr("    # filters: [{api_key: {header: X-Key, forward: true}}]\n"),
                            HasSubstr("rewrite: {host: probe:81}\n    upstream:")));
  config.erase(config.find("# filters:"), 2);
  EXPECT_TRUE(gateway::load(config::Document{"out.yaml", {}, {}, [&] { return config; }},
                            config::Secrets::all_missing, gateway::Findings::errors)
                  .snapshot);
}

TEST(OpenApiImport, WhatAnotherGatewayCheckedIsClosed) {
  const Imported imported(R"(
      swagger: "2.0"
      basePath: /.well-known
      securityDefinitions: {a: {type: apiKey, in: header, name: Authorization, x-amazon-apigateway-authtype: custom}}
      paths:
        /a: {get: {operationId: a, security: [{a: []}]}}
        /b: {get: {operationId: b, x-kong-plugin-key-auth: {}}}
      )");
  EXPECT_EQ(imported.fate("/.well-known/a"), "a 501");
  EXPECT_EQ(imported.fate("/.well-known/b"), "b 501");
}

TEST(OpenApiImport, ReportsWhatIsNoMethodAndAHostThatIsNotKnown) {
  const Imported imported(
      "openapi: 3.0.0\nservers: [{url: '{{baseUrl}}/v1'}]\npaths: {/a: {get: {operationId: a}, POST: {}}}");
  EXPECT_EQ(imported.fate("/v1/a"), "a backend {endpoint} /v1/a");
  EXPECT_THAT(imported.report, HasSubstr("3: left out: POST is no method"));
  EXPECT_THAT(imported.result.variables, testing::ElementsAre("UPSTREAM_URL"));
}

TEST(OpenApiImport, TheUpstreamFlagNamesTheBackendAndMayReplaceTheBasePath) {
  const std::string swagger = "swagger: '2.0'\nbasePath: /api/\npaths: {/a: {get: {operationId: a}}}";
  const auto fate_with = [&](const std::string& url) {
    return Imported(importers::Request{.files = {{"in.yaml", swagger}}, .upstream = url}).fate("/api/a");
  };
  EXPECT_EQ(fate_with("http://app:1"), "a app-1 app:1 /api/a");
  EXPECT_EQ(fate_with("http://app:1/inner"), "a app-1 app:1 /inner/a");
  EXPECT_THAT(Imported(swagger).report, HasSubstr("note: the file names no host"));
}

}  // namespace

}  // namespace tidegate::test
