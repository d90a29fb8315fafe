#include <gmock/gmock.h>

#include "imported.hpp"
#include "support/yaml.hpp"

namespace tidegate::test {

namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// The route "r" takes /a/** to the host "app".
Imported spring(const std::string& filters, const std::string& rest = "") {
  return Imported(
      "spring.cloud.gateway.routes: [{id: r, uri: 'http://app', predicates: [Path=/a/**], filters: [" +
      filters + "]}]\n" + rest);
}

TEST(SpringImport, ReadsEachPrefixAndEachSpelling) {
  for (const std::string prefix : {"", ".server.webflux", ".mvc", ".server.webmvc"}) {
    const Imported imported(yaml(R"(
        spring:
          cloud.Gateway$1:
            default_filters: [{name: StripPrefix, args: {PARTS: 1}}]
            routes[0].id: r
            routes[0].uri: http://app/ignored
            routes[0].predicates: [{name: Path, args: {pattern: /a/**}}]
        )",
                                 prefix));
    EXPECT_EQ(imported.fate("/a/b"), "r app app /b") << prefix;
    EXPECT_TRUE(imported.result.is_whole()) << imported.report;
  }
  EXPECT_EQ(Imported("spring.cloud.gateway.routes: ['r=http://app, Path=/a/**']").fate("/a"), "r app app /a");
  EXPECT_THAT(Imported("spring.cloud.gateway.rutes: [{id: r}]").report,
              HasSubstr("left out: spring.cloud.gateway.rutes has no counterpart"));
}

TEST(SpringImport, ProfilesOverrideKeysAndReplaceLists) {
  importers::Request request{
      {{"application-prod.properties", "host=prod\n#---\nspring.config.activate.on-profile=eu\nhost=eu\n"},
       {"application.yml", yaml(R"(
      host: base
      spring:
        profiles:
          active: @maven.profile@
          group: {live: [prod, eu]}
        cloud.gateway.routes:
        - {id: one, uri: "http://${host}", predicates: [Path=/one]}
        - {id: two, uri: "http://${host}", predicates: [Path=/two]}
      ---
      spring:
        profiles: "dev & !prod"
        cloud.gateway.routes: [{id: dev, uri: "http://${host}", predicates: [Path=/one]}]
      )")}}};
  const auto fate_with = [&](std::vector<std::string> profiles, const char* path) {
    request.profiles = std::move(profiles);
    return Imported(request).fate(path);
  };
  EXPECT_EQ(fate_with({"other"}, "/one"), "one base base /one");
  EXPECT_EQ(fate_with({"dev"}, "/one"), "dev base base /one");
  EXPECT_EQ(fate_with({"dev"}, "/two"), "none 404");
  EXPECT_EQ(fate_with({"dev", "prod"}, "/two"), "two prod prod /two");
  EXPECT_EQ(fate_with({"live"}, "/two"), "two eu eu /two");
}

TEST(SpringImport, APlaceholderThatTheFilesLackStaysAVariable) {
  const Imported imported(R"(
      server.port: ${PORT:8081}
      spring.cloud.gateway.routes:
      - id: r
        uri: ${users.url:http://users:80}
        predicates: ["Path=${ROOT:/u}/**"]
        filters:
        - RewritePath=/u/(?<rest>.*), /v2/${rest}
        - AddRequestHeader=X-Token, ${TOKEN:hush}
      - {id: unknown, uri: "http://app", predicates: ["Path=/x/${WHERE}/**"]}
      )");
  EXPECT_THAT(imported.result.config,
              AllOf(HasSubstr("':${PORT:-8081}'"), HasSubstr("['${USERS_URL:-http://users:80}']"),
                    HasSubstr("X-Token: '${TOKEN}'"), Not(HasSubstr("hush"))));
  EXPECT_THAT(imported.fate("/u/7"), testing::EndsWith("{endpoint} /v2/7"));
  EXPECT_EQ(imported.fate("/x/y"), "unknown 501");
}

TEST(SpringImport, TakesAnIpv6AddressWithOrWithoutBrackets) {
  for (const char* setting : {"server.address: '::1'", "server.address: '[::1]'"})
    EXPECT_THAT(spring("", setting).result.config, HasSubstr("'[::1]:8080'")) << setting;
}

TEST(SpringImport, ASignOfJavaThatGuardsTheGatewayClosesEveryRoute) {
  for (const char* sign : {"spring.security.user.name: a", "security.oauth2.resource.id: a",
                           "app.jwt.secret: a", "keycloak.realm: a"})
    EXPECT_EQ(spring("", sign).fate("/a"), "r 501") << sign;
  for (const char* other : {"security.basic.enabled: false", "spring.kafka.security.protocol: SSL"})
    EXPECT_EQ(spring("", other).fate("/a"), "r app app /a") << other;
  EXPECT_THAT(spring("", "spring.security.oauth2.resourceserver.jwt.issuer-uri: https://id.test").report,
              HasSubstr("{jwt: {discover: https://id.test}}"));
}

TEST(SpringImport, NoPathLeadsRoundAClosedRoute) {
  const Imported imported(R"(
      spring.cloud.gateway.routes:
      - {id: admin, uri: "http://app", predicates: [Path=/admin/**], filters: [CheckToken]}
      - {id: custom, uri: "http://app", predicates: [Path=/b/**, IsStaff=yes]}
      - {id: rest, uri: "http://app", predicates: [Path=/**]}
      )");
  EXPECT_EQ(imported.fate("/admin/x"), "admin 501");
  EXPECT_EQ(imported.fate("/b"), "custom 501");
  EXPECT_EQ(imported.fate("/admin;a=b/x"), "paths-with-semicolons 501");
  EXPECT_EQ(imported.fate("/shop"), "rest app app /shop");
}

TEST(SpringImport, NoSpellingLeadsRoundARouteThatRefuses) {
  const Imported imported(R"(
      spring.cloud.gateway.routes:
      - {id: one, uri: "http://app", predicates: ["Path=/u/{name:^[^.]+$},/v/{any:.*}"]}
      - {id: no, uri: "no://op", predicates: [Path=/u/**, "Header=X-Env, ext", "Query=debug, true"], filters: [SetStatus=403]}
      - {id: rest, uri: "http://app", predicates: "Path=/**, Method=GET", filters: "StripPrefix=1"}
      )");
  EXPECT_EQ(imported.fate("/u/ann"), "one app app /u/ann");
  EXPECT_EQ(imported.fate("/v/a/b"), "rest app app /a/b");
  EXPECT_EQ(imported.fate({.url = "/u/a/b?debug=no&debug=true", .headers = {{"X-Env", "a, ext"}}}), "no 403");
  EXPECT_EQ(imported.fate("/u;x/a/b"), "paths-with-semicolons 501");
  EXPECT_EQ(imported.fate({.url = "/x", .method = "POST"}), "none 404");
}

TEST(SpringImport, KeepsSecretsOutOfTheConfigAndTheReport) {
  const Imported imported(R"(
      client.secret: hush1
      eureka.client.serviceUrl.defaultZone: http://u:hush2${X}@a/eureka
      spring.security.oauth2.resourceserver.jwt.jwk-set-uri: https://u:hush3@id.test/keys
      spring.cloud.gateway.routes:
      - id: r
        uri: lb:https://users
        predicates: ["Header=Authorization, Bearer hush4.a.b", "Header=X-Token, Bearer .+"]
        filters: ["AddRequestHeader=X-Client, ${client.secret}", "AddRequestHeader=X-Inner, ${INNER_PASSWORD:hush5}"]
      )");
  EXPECT_THAT(imported.result.config + imported.report,
              AllOf(Not(HasSubstr("hush")), HasSubstr("regex: Bearer .+"), HasSubstr("tls: {}")));
  EXPECT_THAT(imported.result.variables, testing::IsSupersetOf({"CLIENT_SECRET", "INNER_PASSWORD"}));
}

TEST(SpringImport, TheFirstCorsRuleThatFitsRefusesOtherOrigins) {
  const Imported imported =
      spring("",
             "spring.cloud.gateway.globalcors.cors-configurations:\n  '[/**]': {allowedOriginPatterns: "
             "'http://localhost:[*]'}\n  '[/a/**]': {allowedOrigins: '*'}");
  const auto from = [&](const char* origin, const char* method) {
    return imported.fate({.url = "/a", .method = method, .headers = {{"Origin", origin}}});
  };
  EXPECT_EQ(from("http://localhost:3000", "GET"), "r app app /a");
  EXPECT_EQ(from("http://localhost:3000", "POST"), "r 403");
  EXPECT_EQ(from("http://localhost", "GET"), "r app app /a");
  EXPECT_EQ(from("http://localhost.evil.test", "GET"), "r 403");
  EXPECT_EQ(from("http://gateway.test", "POST"), "r app app /a");
}

TEST(SpringImport, WeightsBecomeASplit) {
  const Imported imported(R"(
      spring.cloud.gateway.routes:
      - {id: old, uri: "http://old", predicates: [Path=/a/**, "Weight=g, 8"]}
      - {id: new, uri: "http://new", predicates: [Path=/a/**, "Weight=g, 2"]}
      )");
  EXPECT_THAT(imported.result.config, HasSubstr("split: {new: 2, old: 8}"));
  EXPECT_EQ(imported.fate("/a"), "old old {endpoint} /a");
}

TEST(SpringImport, ServicesComeFromTheRegistryThatTheFilesName) {
  const std::string route = "spring.cloud.gateway.routes: [{id: r, uri: 'lb://USERS'}]\n";
  EXPECT_THAT(Imported(route + "eureka.client.serviceUrl.defaultZone: http://a/eureka,http://u:hush@b/eureka")
                  .result.config,
              AllOf(HasSubstr("urls: [http://a/eureka, '${SECRET_EUREKA_URL}']"),
                    HasSubstr("discover: {eureka: USERS}")));
  EXPECT_THAT(Imported(route + "spring.cloud.consul.host: agent").result.config,
              HasSubstr("consul: {url: http://agent:8500}"));
  EXPECT_THAT(Imported(route + "spring.cloud.discovery.client.simple.instances.USERS: [{uri: 'http://a:1'}]")
                  .result.config,
              HasSubstr("endpoints: [http://a:1]"));
}

TEST(SpringImport, TheLocatorBecomesARouteForEveryService) {
  const auto locator = [](const std::string& keys) {
    return Imported("spring.cloud.gateway.discovery.locator: {enabled: true, lower-case-service-id: true, " +
                    keys + "}");
  };
  EXPECT_EQ(locator("").fate("/users/7"), "services eureka:users {endpoint} /7");
  EXPECT_EQ(
      locator(
          R"(predicates: [{name: Path, args: {pattern: "'/s/' + serviceId + '/**'"}}], filters: [StripPrefix=2])")
          .fate("/s/users/7"),
      "services eureka:users {endpoint} /7");
  EXPECT_EQ(locator("filters: []").fate("/users/7"), "services eureka:users {endpoint} /users/7");
  EXPECT_EQ(locator("include-expression: \"metadata['edge'] == 'true'\"").fate("/users/7"), "services 501");
}

TEST(SpringImport, CarriesOverBreakersRetriesLimitsAndCors) {
  const Imported imported = spring(
      "{name: CircuitBreaker, args: {name: cb, statusCodes: [500, BAD_GATEWAY]}}, 'Retry=2, NOT_FOUND, "
      "POST', "
      "{name: RequestRateLimiter, args: {redis-rate-limiter.replenishRate: 5, "
      "redis-rate-limiter.burstCapacity: 10, key-resolver: '#{@byUser}'}}",
      R"(resilience4j:
  circuitbreaker:
    configs.shared: {slidingWindowType: TIME_BASED, slidingWindowSize: 20, waitDurationInOpenState: PT7S}
    instances.cb: {baseConfig: shared, failure-rate-threshold: 30, minimumNumberOfCalls: 4}
  timelimiter.configs.default.timeoutDuration: 2500
spring.data.redis.host: cache
spring.cloud.gateway.globalcors.cors-configurations:
  [/**]: {allowedOrigins: "https://a.test, https://b.test", allowedMethods: "*", allowCredentials: true}
)");
  for (const char* part :
       {"window: 20s", "min_requests: 4", "error_percent: 30", "open_for: 7s", "failure_statuses: [500, 502]",
        "timeouts: {response: 2500ms}",
        "retries: {max: 2, when: [connect, reset, timeout, 5xx, 404], non_idempotent: true}",
        "limit: 5, per: 1s, burst: 10, store: redis", "url: redis://cache:6379/0",
        "cors: {origins: [https://a.test, https://b.test], credentials: true, strict: true}"})
    EXPECT_THAT(imported.result.config, HasSubstr(part));
  EXPECT_THAT(imported.report, HasSubstr("left out: the limit's KeyResolver"));
}

TEST(SpringImport, FiltersCanAnswer) {
  EXPECT_EQ(spring("'RedirectTo=302, https://b.test', Unknown").fate("/a"), "r 302");
  EXPECT_EQ(Imported("spring.cloud.gateway.routes: [{id: r, uri: 'no://op', filters: [SetStatus=FORBIDDEN]}]")
                .fate("/"),
            "r 403");
  EXPECT_EQ(Imported("spring.cloud.gateway.routes: [{id: r, uri: 'forward:/local'}]").fate("/"), "r 501");
}

}  // namespace

}  // namespace tidegate::test
