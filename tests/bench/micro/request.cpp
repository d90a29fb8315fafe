
#include <benchmark/benchmark.h>
#include <boost/json.hpp>
#include <fmt/format.h>

#include "support/files.hpp"
#include "support/tokens.hpp"
#include "tidegate/base/random.hpp"
#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/net/worker.hpp"
#include "tidegate/proxy/simulated_exchange.hpp"

namespace tidegate::test {

namespace {

std::shared_ptr<const gateway::Snapshot> load(const TempDir& dir, const std::string& config) {
  const gateway::Loaded loaded =
      gateway::load(dir.write("bench.yaml", "listeners: [{address: ':0'}]\n" + config));
  if (!loaded.snapshot) throw std::runtime_error(loaded.errors.front());
  return loaded.snapshot;
}

/// Takes requests through the router and the filters. `dress` varies them.
void serve(benchmark::State& state, const gateway::Snapshot& snapshot,
           const std::function<void(http::Request&)>& dress) {
  net::Worker("bench").call([&] {
    for ([[maybe_unused]] auto turn : state) {
      const proxy::SimulatedExchange exchange;
      exchange->request.method = "GET";
      exchange->request.host = "api.example.com";
      exchange->request.target = "/";
      dress(exchange->request);
      for (const auto& layer : snapshot.routes[snapshot.find_route(*exchange).value()]->layers) {
        if (layer.filter->on_request(*exchange) != filters::Verdict::pass)
          throw std::runtime_error(exchange->failure.detail);
      }
      exchange->reply(200);
      for (const auto& layer : snapshot.routes.front()->layers) layer.filter->on_response(*exchange);
    }
  });
}

void prefix_routes(benchmark::State& state) {
  std::string config = "routes:\n";
  std::vector<std::string> targets;
  for (int i = 0; i < state.range(0); ++i) {
    config += fmt::format("- {{name: r{0}, match: {{prefix: /api/s{0:05}}}, respond: {{}}}}\n", i);
    targets.push_back(fmt::format("/api/s{:05}/items/7", i));
  }
  Random random(1);
  serve(state, *load({}, config),
        [&](http::Request& request) { request.target = targets[random.below(targets.size())]; });
}
BENCHMARK(prefix_routes)->Arg(10)->Arg(1000)->Arg(10'000);

void no_filter(benchmark::State& state) {
  serve(state, *load({}, "routes: [{name: all, respond: {}}]"), [](http::Request&) {});
}
BENCHMARK(no_filter);

constexpr std::size_t consumer_count = 100'000;

std::shared_ptr<const gateway::Snapshot> load_with_consumers(std::string_view limits) {
  std::string config =
      fmt::format("routes: [{{name: all, respond: {{}}, filters: [api_key, {}]}}]\nconsumers:\n", limits);
  for (std::size_t i = 0; i < consumer_count; ++i)
    config += fmt::format("  c{0}: {{api_keys: 4f1d0c9a7be2463a9d55c0e1-{0}, plan: p{1}}}\n", i, i % 3);
  return load({}, config);
}

void serve_random_consumers(benchmark::State& state, const gateway::Snapshot& snapshot) {
  Random random(1);
  serve(state, snapshot, [&](http::Request& request) {
    const fmt::format_int number(random.below(consumer_count));
    request.headers.add("X-API-Key",
                        request.headers.text.join({"4f1d0c9a7be2463a9d55c0e1-", number.c_str()}));
  });
}

void api_key_and_limit(benchmark::State& state) {
  static const auto snapshot = load_with_consumers("{rate_limit: {limit: 1000000, per: 1h, key: consumer}}");
  serve_random_consumers(state, *snapshot);
}
BENCHMARK(api_key_and_limit);

void api_key_plan_and_two_limits(benchmark::State& state) {
  static const auto snapshot = load_with_consumers(
      "{rate_limit: {limit: 1000, per: 1s, key: consumer, plans: {p1: 2000, p2: 5000}}}, "
      "{rate_limit: {limit: 1000000, per: month, timezone: Europe/Berlin, key: consumer, plans: {p1: "
      "2000000, p2: 5000000}}}");
  serve_random_consumers(state, *snapshot);
}
BENCHMARK(api_key_plan_and_two_limits);

void repeated_rs256_token(benchmark::State& state) {
  const TempDir dir;
  static const RsaSigner key("one");
  dir.write("key.pem", key.public_pem());
  const std::string bearer = "Bearer " + key.token(claims({{"aud", "api"}}));
  serve(state,
        *load(dir,
              "routes: [{name: all, respond: {}, filters: [{jwt: {public_key: key.pem, audience: api}}]}]"),
        [&](http::Request& request) { request.headers.add("Authorization", bearer); });
}
BENCHMARK(repeated_rs256_token);

/// With the argument 0, the same request has no script.
void lua_copies_a_header(benchmark::State& state) {
  constexpr std::string_view filter = R"({lua: {code: 'function on_request(request)
      request:set_header("X-Language", request:header("Accept-Language")) end'}})";
  serve(state,
        *load({}, fmt::format("routes: [{{name: all, respond: {{}}, filters: [{}]}}]",
                              state.range(0) != 0 ? filter : "")),
        [](http::Request& request) {
          for (const char* name : {"User-Agent", "Accept", "Accept-Encoding", "Accept-Language", "Referer",
                                   "Cookie", "Sec-CH-UA", "Sec-CH-UA-Mobile", "Sec-CH-UA-Platform",
                                   "Sec-Fetch-Dest", "Sec-Fetch-Mode", "Sec-Fetch-Site"})
            request.headers.add_borrowed(name, "en-GB,en;q=0.9,de;q=0.8");
        });
}
BENCHMARK(lua_copies_a_header)->Arg(0)->Arg(1);

void lua_recodes_100_kib_of_json(benchmark::State& state) {
  const TempDir dir;
  std::string json;
  for (int i = 0; json.size() < 100 * 1024; ++i)
    json += fmt::format(
        R"({{"id":{0},"name":"item {0}","price":{0}.5,"tags":["new","sale"],"in_stock":true}},)", i);
  dir.write("a.lua", "function on_request() tidegate.json.encode(tidegate.json.decode(config.text)) end");
  serve(state,
        *load(dir, fmt::format("routes: [{{name: all, respond: {{}}, filters: [lua: {{file: a.lua, cpu: 1s, "
                               "config: {{text: '[{}0]'}}}}]}}]",
                               json)),
        [](http::Request&) {});
}
BENCHMARK(lua_recodes_100_kib_of_json);

}  // namespace

}  // namespace tidegate::test
