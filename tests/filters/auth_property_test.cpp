// Random stacks of auth filters, held against a model of who gets in, and as whom.

#include <algorithm>
#include <array>
#include <optional>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "filters/caller_fixture.hpp"
#include "tidegate/base/random.hpp"

namespace tidegate::test {
namespace {

enum Kind : std::size_t { key, password, token, certificate, introspected, service, kind_count };
enum class Sent { nothing, wrong, right };
using Credentials = std::array<Sent, kind_count>;

constexpr std::array<std::string_view, kind_count> caller_of = {"globex/enterprise/", "acme/pro/partners,eu",
                                                                "user:acme/gold/",    "acme/pro/partners,eu",
                                                                "app:globex//ops",    "bob/pro/"};

/// One filter, an any_of of several, or with no kinds a `require` of the plan pro.
struct Entry {
  std::vector<Kind> kinds;
  bool is_optional = false;
  std::string id = {};
};

struct Stack {
  std::vector<Entry> top;
  std::vector<Entry> own;
  std::string skipped;
};

std::vector<Entry> in_running_order(const Stack& stack) {
  std::vector<Entry> order;
  std::vector<Entry> own = stack.own;
  for (const Entry& entry : stack.top) {
    if (const auto other = std::ranges::find(own, entry.id, &Entry::id); other != own.end()) {
      order.push_back(*other);
      own.erase(other);
    } else if (entry.id != stack.skipped) {
      order.push_back(entry);
    }
  }
  order.insert(order.end(), own.begin(), own.end());
  return order;
}

std::string model(const Stack& stack, Credentials sent) {
  std::string caller = "//";
  for (const Entry& entry : in_running_order(stack)) {
    if (entry.kinds.empty() && caller.find("/pro/") == std::string::npos) return "403 forbidden";
    const auto is = [&](Sent how) { return [&sent, how](Kind kind) { return sent[kind] == how; }; };
    const auto winner = std::ranges::find_if(entry.kinds, is(Sent::right));
    if (winner == entry.kinds.end()) {
      if (entry.kinds.empty() || (entry.is_optional && std::ranges::all_of(entry.kinds, is(Sent::nothing))))
        continue;
      return "401 unauthorized";
    }
    caller = caller_of[*winner];
    // A service sees only what is still in the request.
    if (*winner != service && std::ranges::count(entry.kinds, service) > 0) sent[service] = Sent::nothing;
  }
  return "200 " + caller;
}

class AuthStacks : public Callers {
 protected:
  bool chance(std::size_t one_in) { return random.below(one_in) == 0; }

  Entry draw_entry(std::string id) {
    Entry entry{{}, chance(2), std::move(id)};
    for (std::size_t count = 1 + random.below(3); count > 0; --count) {
      const auto kind = static_cast<Kind>(random.below(kind_count));
      if (std::ranges::count(entry.kinds, kind) == 0) entry.kinds.push_back(kind);
    }
    return entry;
  }

  Stack draw_stack(const std::vector<Entry>& top) {
    Stack stack{top, {}, chance(2) ? top[random.below(top.size())].id : ""};
    if (!chance(4)) stack.own.push_back(draw_entry(chance(2) ? top[random.below(top.size())].id : "own"));
    if (chance(3)) stack.own.push_back(draw_entry("more"));
    if (chance(3)) stack.own.push_back({{}, false, "rule"});
    return stack;
  }

  std::string text_of(const std::vector<Entry>& entries) const {
    const std::array<std::string, kind_count> forms = {
        "api_key: {",
        "basic_auth: {",
        "jwt: {secret: " + token_secret +
            ", issuer: login, cookie: jwt, plan_claim: tier, consumer_prefix: 'user:', ",
        "client_cert: {",
        yaml("introspect: {url: 'http://$1/ask', client_id: a, client_secret: b, query: token, groups_claim: "
             "roles, consumer_prefix: 'app:', ",
             auth),
        "forward_auth: {upstream: auth, consumer_header: X-User, plan_header: X-Tier, credentials: "
        "['header:X-Session'], "};
    std::vector<std::string> texts;
    for (const Entry& entry : entries) {
      std::vector<std::string> members;
      members.reserve(entry.kinds.size());
      for (const Kind kind : entry.kinds)
        members.push_back(
            fmt::format("{}optional: {}}}", forms[kind], entry.is_optional && kind == entry.kinds.back()));
      texts.push_back(fmt::format("{{id: {}, {}}}", entry.id,
                                  members.empty() ? "require: {plans: [pro]}"
                                  : members.size() == 1
                                      ? members[0]
                                      : fmt::format("any_of: [{{{}}}]", fmt::join(members, "}, {"))));
    }
    return fmt::to_string(fmt::join(texts, ", "));
  }

  Reply fetch(const TestGateway& gateway, std::size_t route, const Credentials& sent) const {
    Request request{.target = fmt::format("/{}", route),
                    .headers = {{"X-Consumer", "root"},
                                {"X-Plan", "pro"},
                                {"X-Groups", "all"},
                                {"X-User", "root"},
                                {"X-Tier", "pro"}}};
    const auto add = [&](Kind kind, const std::string& name, const std::string& right,
                         const std::string& wrong) {
      if (sent[kind] != Sent::nothing)
        request.headers.emplace_back(name, sent[kind] == Sent::right ? right : wrong);
    };
    add(key, "X-API-Key", "globex-key", "acme-old-key");
    add(password, "Authorization", "Basic " + base64("acme:open:sesame"), "Basic " + base64("acme:wrong"));
    add(token, "Cookie", "jwt=" + good_token, "jwt=" + good_token + "x");
    add(service, "X-Session", "right", "wrong");
    if (sent[introspected] != Sent::nothing)
      request.target += sent[introspected] == Sent::right ? "?token=right" : "?token=wrong";
    return gateway
        .client({.tls = ClientTls{.identity = sent[certificate] == Sent::right ? cart : Identity{}}})
        .fetch(request);
  }

  static void judge(Exchange& exchange) {
    const Request& request = exchange.read_all();
    if (request.target == "/ask")
      return exchange.reply({.body = request.body.starts_with("token=right&")
                                         ? R"({"active":true,"client_id":"globex","roles":["ops"]})"
                                         : R"({"active":false})"});
    exchange.reply({.status = request.headers.get("X-Session") == "right" ? 200 : 401,
                    .headers = {{"X-User", "bob"}, {"X-Tier", "pro"}}});
  }

  Random random{16};
  Backend auth{judge};
  const Identity cart = authority().issue({"cart.shop"});
  const std::string good_token = token_of({{"sub", "acme"}, {"tier", "gold"}});
};

TEST_F(AuthStacks, AdmitWhomTheModelDoes) {
  Tally seen;
  for (int round = 0; round < 6; ++round) {
    const std::vector<Entry> top = {draw_entry("first"), draw_entry("second")};
    std::vector<Stack> stacks;
    std::string config = yaml(R"(
      listeners: [{address: "127.0.0.1:0", tls: {certificates: [{cert: $1, key: $2}], client_ca: $3, client_auth: optional}}]
      upstreams: {app: {endpoints: ["$4"]}, auth: {endpoints: ["$5"]}}
      filters: [$6]
      filters_after: [$7]
      routes:)",
                              local_identity().cert, local_identity().key, authority().ca(), backend, auth,
                              text_of(top), tell_backend) +
                         "\n";
    while (stacks.size() < 12) {
      const Stack& stack = stacks.emplace_back(draw_stack(top));
      config += fmt::format(
          "  - {{name: r{0}, match: {{path: /{0}}}, upstream: app, skip_filters: [{1}], filters: [{2}]}}\n",
          stacks.size() - 1, stack.skipped, text_of(stack.own));
    }
    const TestGateway gateway(config + customers);
    for (std::size_t i = 0; i < 10 * stacks.size(); ++i) {
      Credentials sent{};
      for (Sent& each : sent) each = chance(5) ? Sent::wrong : chance(2) ? Sent::nothing : Sent::right;
      // A wrong certificate fails the handshake.
      if (sent[certificate] == Sent::wrong) sent[certificate] = Sent::nothing;
      const std::size_t route = i % stacks.size();
      const std::string expected = model(stacks[route], sent);
      ASSERT_EQ(fetch(gateway, route, sent).summary(), expected)
          << "route " << route << ", sent " << testing::PrintToString(sent) << "\n"
          << config;
      ++seen[expected];
    }
  }
  // Five callers, no caller, and both refusals.
  EXPECT_EQ(seen.size(), 8U) << testing::PrintToString(seen);
}

}  // namespace
}  // namespace tidegate::test
