#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/files.hpp"
#include "support/random_routes.hpp"
#include "tidegate/config/reader.hpp"
#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/importers/import.hpp"
#include "tidegate/net/worker.hpp"
#include "tidegate/review/test_runner.hpp"
#include "tidegate/routing/sample_request.hpp"

namespace tidegate::test::originals {

using Texts = std::vector<std::string>;

/// A request, in the parts that the models look at.
struct Call {
  std::string authority() const { return port.empty() ? host : host + ":" + port; }
  std::string with_query(const std::string& sent) const { return query.empty() ? sent : sent + "?" + query; }

  std::optional<std::string> header(std::string_view name) const {
    for (const auto& [each, value] : headers) {
      if (each == name) return value;
    }
    return std::nullopt;
  }

  std::string method = "GET";
  std::string host = "example.com";
  std::string port;
  std::string path;
  std::string query;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string client = "127.0.0.1";
};

/// Where the original sends a request. All is empty if it has no route for it.
struct Forward {
  std::string route;
  /// Empty if no name is promised.
  std::string upstream;
  std::string target;
  std::string host;
};

/// A backend as the original's file has it, and what the import makes of it.
struct Backend {
  std::string location;
  std::string upstream;
  std::string host;
};

template <class T>
T pick(RandomRoutes& random, const std::vector<T>& choices) {
  return choices[random.below(choices.size())];
}

/// One of the choices, or now and then two different ones.
inline Texts one_or_two(RandomRoutes& random, const Texts& choices) {
  Texts picked = {random.any_of(choices)};
  const std::string second = random.any_of(choices);
  if (random.one_in(3) && second != picked[0]) picked.push_back(second);
  return picked;
}

inline bool has(const Texts& all, const std::string& one) {
  return std::find(all.begin(), all.end(), one) != all.end();
}

/// A YAML list in flow style. No item may hold an apostrophe.
inline std::string yaml_list(const Texts& items) {
  return items.empty() ? "[]" : fmt::format("['{}']", fmt::join(items, "', '"));
}

/// The parts between separators, without the empty ones.
inline Texts parts_of(std::string_view text, char separator = '/') {
  Texts parts;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = std::min(text.find(separator, at), text.size());
    if (end > at) parts.emplace_back(text.substr(at, end - at));
    at = end + 1;
  }
  return parts;
}

/// With a slash for each run of them, and for an empty path.
inline std::string with_single_slashes(std::string path) {
  for (std::size_t at = 0; (at = path.find("//", at)) != std::string::npos;) path.erase(at, 1);
  return path.empty() ? "/" : path;
}

/// One part against a pattern with `*` and `?`, or against `{name}`.
inline bool fits(std::string_view pattern, std::string_view part) {
  if (pattern.empty()) return part.empty();
  if (pattern[0] == '{') return !part.empty();
  if (pattern[0] == '*')
    return fits(pattern.substr(1), part) || (!part.empty() && fits(pattern, part.substr(1)));
  return !part.empty() && (pattern[0] == '?' || pattern[0] == part[0]) &&
         fits(pattern.substr(1), part.substr(1));
}

/// Part by part, where `**` stands for any number of them.
inline bool all_fit(std::span<const std::string> pattern, std::span<const std::string> parts) {
  if (pattern.empty()) return parts.empty();
  if (pattern[0] == "**")
    return all_fit(pattern.subspan(1), parts) || (!parts.empty() && all_fit(pattern, parts.subspan(1)));
  return !parts.empty() && fits(pattern[0], parts[0]) && all_fit(pattern.subspan(1), parts.subspan(1));
}

inline std::string any_word(RandomRoutes& random) {
  return random.any_of({"a", "a", "ab", "b", "v1"});
}

/// Up to `most` segments, each after its slash.
inline std::string any_segments(RandomRoutes& random, std::size_t most) {
  std::string path;
  for (std::size_t left = random.below(most + 1); left > 0; --left) path += "/" + any_word(random);
  return path;
}

/// Mostly a path that is made from the pattern, since few others would come near it.
inline std::string path_near(RandomRoutes& random, std::string_view pattern) {
  std::string path;
  for (const std::string& part : parts_of(random.one_in(4) ? "/**/**" : pattern)) {
    if (part == "**" || part.starts_with("{*")) {
      path += any_segments(random, 2);
    } else {
      path += "/" + (part.find_first_of("*?{[(+$") == std::string::npos ? part : any_word(random));
    }
  }
  if (random.one_in(8)) path += "/" + any_word(random);
  if (random.one_in(8) && !path.empty()) path.erase(path.rfind('/'));
  return path.empty() || random.one_in(4) ? path + "/" : path;
}

inline Call any_call(RandomRoutes& random, std::string path) {
  return {.method = random.any_of({"GET", "GET", "POST", "PUT"}),
          .host = random.any_of({"example.com", "api.example.com", "api.example.com", "www.example.com",
                                 "a.b.example.com", "api.example.org"}),
          .port = random.any_of({"", "", "9000", "9001"}),
          .path = std::move(path),
          .query = random.any_of({"", "", "q=a", "q=ab", "r=a&q=b"})};
}

inline testing::AssertionResult agrees(const review::Fate& fate, const Forward& expected) {
  // A route that became several is NAME, NAME-2 and so on.
  const bool is_sent_alike = fate.status == 200 &&
                             fate.route.substr(0, fate.route.find('-')) == expected.route &&
                             fate.target == expected.target && fate.host == expected.host &&
                             (expected.upstream.empty() || fate.upstream == expected.upstream);
  if (expected.route.empty() ? fate.status == 404 || fate.status == 405 : is_sent_alike)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << fmt::format(
             "\noriginal: route '{}', upstream '{}', target '{}', Host '{}'"
             "\nimported: route '{}', upstream '{}', target '{}', Host '{}', status {}\n",
             expected.route, expected.upstream, expected.target, expected.host, fate.route, fate.upstream,
             fate.target, fate.host, fate.status);
}

/// Imports random files, and holds each result against the model that wrote the file.
///
/// A model is made from a RandomRoutes. `text()` is its file, `request(random)` gives a Call, and
/// `forward(call)` gives a Forward, or nullopt where the original leaves the outcome open.
template <class Model>
void expect_same_fates(importers::Source source) {
  constexpr std::uint32_t configs = 100;
  constexpr std::uint32_t requests = 60;
  const TempDir dir;
  net::Worker worker("test");
  std::uint32_t routed = 0;
  for (std::uint32_t seed = 1; seed <= configs && !testing::Test::HasFailure(); ++seed) {
    RandomRoutes random(seed);
    const Model model(random);
    const std::string text = model.text();
    importers::Request job;
    job.files.push_back({"original.yaml", text});
    job.source = source;
    job.listen = "127.0.0.1:8000";
    importers::Result result;
    ASSERT_NO_THROW(result = importers::import_config(job)) << "seed " << seed << "\n" << text;

    std::string story = fmt::format("seed {}\n--- source\n{}--- imported\n{}", seed, text, result.config);
    for (const importers::Remark& remark : result.remarks)
      story += fmt::format("--- line {}: {}\n", remark.line, remark.text);
    const gateway::Loaded loaded =
        gateway::load(dir.write("main.yaml", result.config), nullptr, config::Secrets::may_be_missing);
    ASSERT_THAT(loaded.errors, testing::IsEmpty()) << story;
    ASSERT_TRUE(loaded.snapshot) << story;

    worker.call([&] {
      for (const gateway::ConfigTest& each : loaded.snapshot->options.tests) {
        const review::TestResult outcome = review::run_test(*loaded.snapshot, each);
        ASSERT_THAT(outcome.failures, testing::IsEmpty()) << outcome.name << "\n" << story;
      }
      for (std::uint32_t left = requests; left > 0; --left) {
        const Call call = model.request(random);
        const std::optional<Forward> expected = model.forward(call);
        if (!expected) continue;
        const routing::SampleRequest request{.url = "http://" + call.authority() + call.with_query(call.path),
                                             .method = call.method,
                                             .headers = call.headers,
                                             .client = call.client};
        ASSERT_TRUE(agrees(review::fate_of(*loaded.snapshot, request), *expected)) << request.text() << "\n"
                                                                                   << story;
        routed += expected->route.empty() ? 0 : 1;
      }
    });
  }
  if (testing::Test::HasFailure()) return;
  EXPECT_GT(routed, configs * requests / 5);
}

}  // namespace tidegate::test::originals
