// Concurrent requests go through random stacks of filters and guards. All that a request carries holds its
// user's name, and no other name may show wherever that request does. A new feature joins one of the lists.

#include <algorithm>
#include <random>
#include <set>

#include <boost/json.hpp>
#include <crypt.h>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/collector.hpp"
#include "support/tokens.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

constexpr int users = 36;
constexpr int routes = 6;
constexpr int rounds = 3;
const std::string secret = "a-signing-secret-of-at-least-32-bytes";

/// Those that read Authorization exclude each other.
const std::vector<std::string> sign_ins = {"{jwt: {secret: " + secret + "}}", "basic_auth", "api_key"};

/// Each of these may stand in a stack any number of times, and so may the route's sign-in. "$1" is a number
/// that differs for each. Every header named X-Own-* must come to hold the user's name.
const std::vector<std::string> filters = {
    "{api_key: {query: key}}",
    "{api_key: {forward: true}}",
    "{any_of: [{api_key: {header: X-Absent}}, api_key]}",
    "{any_of: [{forward_auth: {upstream: auth, consumer_header: X-Own-Auth, reply_headers: [X-Own-Auth]}}]}",
    "{concurrency_limit: {name: held-$1, limit: 1, key: consumer}}",
    "{rate_limit: {name: month-$1, limit: 2, per: month, key: consumer}}",
    R"({request_headers: {set: {X-Own-$1: "{consumer}"}}})",
    R"({request_headers: {add: {X-Own-$1: "{claim.mail}", X-Own-Path-$1: "{name}"}}})",
    R"({request_headers: {set: {X-Own-$1: "{header.X-Note} {query.who}"}, remove: [X-Spare]}})",
    R"({response_headers: {set: {X-Own-$1: "{consumer}", X-Own-Id-$1: "{request_id}"}}})",
    R"({response_headers: {add: {X-Own-$1: "{claim.mail}"}}})",
    R"({cors: {origins: ["https://*.example.com"], credentials: true, expose: "*"}})",
    "{forward_auth: {upstream: auth, copy_headers: [X-Own-Auth]}}",
    R"({request_headers: {default: {X-Own-$1: "{cookie.who} {path}"}}})",
    "grpc_web",
    R"({request_headers: {copy: {X-Note: X-Own-$1}, dedupe: {X-Own-$1: last}}})",
    R"({request_headers: {set: {X-Old-$1: "{consumer}"}, rename: {X-Old-$1: X-Own-$1}}})",
    R"({request_query: {set: {own-$1: "{consumer}"}}})",
    "{compress: {min_size: 0, types: \"*\"}}",
    R"({lua: {code: 'function on_request(r) who = who or r.consumer; r:set_header("X-Own-$1", who) end'}})",
    R"({lua: {code: 'local who; function on_request(r) who = r.consumer; r:set_body(r:body()) end
                     function on_response(r) r:set_body(r:body()); r:set_header("X-Own-$1", who) end'}})",
    R"({lua: {code: 'function on_request(r) local got = tidegate.call("auth", {headers = r:headers()})
                     if got then r:set_header("X-Own-$1", got.headers["X-Own-Auth"]) end end'}})",
    "{use: shared}",
    "{mirror: copies}",
    "{max_body: 100KiB}",
    "{ip_filter: {deny: [192.0.2.1]}}",
    "{fault: {delay: 3ms, percent: 50}}",
    "{fault: {status: 503, percent: 5}}",
    "{rate_limit: {name: each-$1, limit: 2, per: 1h, key: consumer}}",
    "{rate_limit: {name: queue-$1, limit: 1000, per: 1s, key: all, algorithm: leaky_bucket}}",
};

/// An upstream takes one of each.
const std::vector<std::vector<std::string>> upstream_keys = {
    {"protocol: http1", "protocol: http2"},
    {"bulkhead: off", "bulkhead: {max_concurrent: 1, queue: 100, queue_timeout: 1m}",
     "bulkhead: {max_concurrent: 2, queue: 3, threads: 2}", "bulkhead: {adaptive: true}"},
    {"breaker: off", "breaker: {min_requests: 5, error_percent: 20, open_for: 5ms}"},
    {"retries: off", "retries: {when: [reset, 503], non_idempotent: true}",
     "retries: {when: [reset, 503], non_idempotent: true, hedge: 1ms, backoff: {max: 2ms}}"},
    {"sticky: off", "sticky: {ttl: 1h}"},
    {"balancer: least_latency", "balancer: {type: consistent_hash, key: \"header:X-Note\"}"},
    {"timeouts: {total: off}", "timeouts: {total: 1m}"},
};

const std::vector<std::string> route_keys = {
    "retries: {max: 1}",
    "breaker: {min_requests: 5, open_for: 5ms}, bulkhead: {max_concurrent: 2, queue: 3}",
    "rewrite: {path: \"/rewritten/{name}\"}",
    R"(rewrite: {pattern: "/(.)/(.*)$", path: "/{2}/{1}", query: {set: {me: "{name}"}, remove: [who]}})",
    "rewrite: {host: inner.test, reverse: true}",
    R"(errors: [{body: '{"who": "{header.X-Note} {name} {consumer}"}'}])",
    "fallback: {respond: {body: spare}}",
    "fallback: {upstream: spare, statuses: [503]}",
};

/// No token can spell it by chance, since base64 has no tilde.
std::string name_of(int user) {
  return fmt::format("usr~{:04}~", user);
}

std::set<std::string> names_in(const std::string& text) {
  std::set<std::string> names;
  for (std::size_t at = 0; (at = text.find("usr~", at)) != std::string::npos; ++at)
    names.insert(text.substr(at, name_of(0).size()));
  return names;
}

/// Checks what a request shows at one place.
void expect_only(const std::string& user, const Headers& headers, std::string text) {
  for (const auto& [name, value] : headers) {
    text.append("\n").append(name).append(": ").append(value);
    if (lower(name).starts_with("x-own")) {
      EXPECT_THAT(value, testing::HasSubstr(user)) << name;
    }
  }
  EXPECT_THAT(names_in(text), testing::IsSubsetOf({user})) << text.substr(0, 4000);
}

/// Tells of the request in its reply, unless the request asks for a failure.
void reflect(Exchange& exchange) {
  const Request& request = exchange.read_all();
  const std::string note = request.headers.get("X-Note");
  const bool is_auth_call = request.target == "/";
  const std::string wish = is_auth_call ? "" : request.headers.get("X-Wish");
  if (wish == "drop") return;
  if (wish != "cut")
    return exchange.reply({wish == "503" ? 503 : 200,
                           {{"X-Own-Auth", note}, {"Location", "http://inner.test/" + note}},
                           note + request.body});
  exchange.send_head(200, {{"X-Own-Auth", note}});
  exchange.send(note);
}

class RequestIsolation : public testing::TestWithParam<int> {
 protected:
  const std::string& any_of(const std::vector<std::string>& choices) {
    return choices[random() % choices.size()];
  }

  std::string any_upstream(const Backend& backend) {
    std::string keys = yaml(R"(endpoints: ["$1", {address: "$2", tier: $3}])", backend, twin, random() % 2);
    for (const auto& choices : upstream_keys) keys += ", " + any_of(choices);
    return "{" + keys + "}";
  }

  std::string any_stack(const std::string& sign_in) {
    std::string stack = sign_in;
    for (auto left = 3 + random() % 8; left > 0; --left)
      stack += ", " + (random() % 4 == 0 ? sign_in : yaml(any_of(filters), ++filters_made));
    return stack;
  }

  std::string any_config() {
    std::string text = R"(log: {level: error, fields: {who: "{cookie.who}", told: "{response.X-Own-Auth}"}}
filter_sets:
  shared: [{response_headers: {set: {X-Own-Set: "{name}"}}}]
filters_after: [{request_headers: {set: {X-Own-Last: "{consumer}"}}}, {cache: {ttl: 1h}}]
consumers:
)";
    for (int user = 0; user < users; ++user) {
      const auto scratch = std::make_unique<crypt_data>();
      text += fmt::format("  {0}: {{api_keys: key-{0}, password: \"{1}\"}}\n", name_of(user),
                          crypt_rn(name_of(user).c_str(), "$1$salt", scratch.get(), sizeof *scratch));
    }
    text += yaml("upstreams:\n  auth: {endpoints: \"$1\"}\n", backend);
    // A copy waits for its original to read the body, so they must not queue for one bulkhead.
    for (const char* name : {"shadow", "spare", "copies"})
      text += fmt::format("  {}: {}\n", name, any_upstream(backend));
    for (int i = 0; i < routes; ++i) text += fmt::format("  u{}: {}\n", i, any_upstream(backend));
    text += "routes:\n";
    for (int i = 0; i < routes; ++i)
      text += fmt::format(
          "  - {{name: r{0}, match: {{path: \"/{0}/{{name}}\"}}, {3}, filters: [{1}], {2}}}\n", i,
          any_stack(sign_ins[i % sign_ins.size()]), any_of(route_keys),
          yaml(random() % 3 == 0 ? "split: {u$1: 1, shadow: 1}, split_by: consumer, split_failover: true"
                                 : "upstream: u$1",
               i));
    return text;
  }

  /// Half of the tokens are too large to be cached, and so live only as long as their request.
  std::string credential(int route, const std::string& user) {
    if (route % sign_ins.size() == 1) return "Basic " + base64(user + ":" + user);
    if (route % sign_ins.size() == 2) return "NTLM " + user;
    const boost::json::array groups(random() % 2 == 0 ? 1 : 300, boost::json::value("group-of-" + user));
    return "Bearer " +
           hs256_token(secret, claims({{"sub", user}, {"mail", user + "@example.com"}, {"groups", groups}}));
  }

  Request any_request(int route, const std::string& user) {
    static const std::vector<std::string> wishes = {"", "", "", "", "", "", "", "503", "drop", "cut"};
    Request request{.method = "POST",
                    .target = fmt::format("/{0}/{1}?who={1}&key=key-{1}", route, user),
                    .headers = {{"Authorization", credential(route, user)},
                                {"X-API-Key", "key-" + user},
                                {"X-Request-Id", user},
                                {"X-Note", user},
                                {"X-Spare", user},
                                {"Cookie", "who=" + user},
                                {"X-Wish", any_of(wishes)},
                                {"User-Agent", user},
                                {"Origin", "https://" + user + ".example.com"}}};
    for (auto left = random() % 3 * 500; left > 0; --left) request.body += user;
    if (request.body.empty() && random() % 2 == 0) request.method = "GET";
    return request;
  }

  std::mt19937 random{static_cast<std::uint32_t>(GetParam())};
  int filters_made = 0;
  Backend backend{reflect};
  Backend twin{reflect};
};

TEST_P(RequestIsolation, NothingOfOneRequestShowsInAnother) {
  const Collector collector;
  const bool is_traced = GetParam() % 2 == 0;
  const std::string config =
      any_config() + (is_traced ? collector.config("sample: 100, propagate: [w3c, b3]") : "");
  SCOPED_TRACE(config.substr(config.find("upstreams:")));
  TestGateway gateway(config);
  Client shared = gateway.client({.version = Version::http2});

  int served = 0;
  for (int round = 0; round < rounds * routes; ++round) {
    std::vector<Call> calls;
    for (int user = 0; user < users; ++user) {
      const Request request = any_request((round + user / 12) % routes, name_of(user));
      calls.push_back(random() % 2 == 0 ? shared.start(request) : gateway.start(request));
    }
    if (round % routes == 1) {
      ASSERT_TRUE(gateway.reload(config).ok());
    }
    for (int user = 0; user < users; ++user) {
      const Reply reply = calls[user].reply();
      expect_only(name_of(user), reply.headers, reply.body);
      served += reply.status == 200 && reply.body.starts_with(name_of(user)) ? 1 : 0;
    }
  }

  EXPECT_GT(served, users);
  for (const Request& seen : backend.requests()) {
    // A copy that was abandoned may end inside a name.
    expect_only(seen.headers.get("X-Note"), seen.headers, seen.target + (seen.complete ? seen.body : ""));
  }
  for (const boost::json::object& line : gateway.access_log(std::size_t{rounds} * routes * users)) {
    expect_only(line.at("request_id").as_string().c_str(), {}, boost::json::serialize(line));
    EXPECT_TRUE(line.at("error").is_null() || line.at("reason").is_string() || line.contains("fallback"))
        << line;
  }
  if (!is_traced) return;
  ASSERT_TRUE(gateway.drain().wait());
  std::map<std::string, std::string> traces;
  for (const TraceSpan& span : collector.spans()) {
    for (const auto& [key, value] : span.attributes) traces[span.trace] += value + " ";
  }
  for (const Request& seen : backend.requests())
    traces[seen.headers.get("X-B3-TraceId")] += seen.headers.get("X-Note");
  EXPECT_EQ(traces.size(), rounds * routes * users);
  for (const auto& [trace, text] : traces) EXPECT_EQ(names_in(text).size(), 1) << text;
}

INSTANTIATE_TEST_SUITE_P(Seed, RequestIsolation, testing::Range(1, 9));

}  // namespace
}  // namespace tidegate::test
