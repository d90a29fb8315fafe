#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "importers/property_support.hpp"

namespace tidegate::test::originals {
namespace {

struct ZuulRoute {
  std::string key;
  std::string pattern;
  Backend backend;
  std::string url_path;
  bool strips = true;
};

bool ant_matches(const std::string& pattern, const std::string& path) {
  Texts wanted = parts_of(pattern);
  const Texts segments = parts_of(path);
  if (all_fit(wanted, segments)) return has(wanted, "**") || pattern.ends_with('/') == path.ends_with('/');
  // A final `*` also takes the nothing after a final slash.
  if (wanted.empty() || wanted.back() != "*" || has(wanted, "**") || !path.ends_with('/')) return false;
  wanted.pop_back();
  return all_fit(wanted, segments);
}

/// What a route strips: its pattern up to the character before the first star.
std::string head_of(const std::string& pattern) {
  const std::size_t star = pattern.find('*');
  return star == std::string::npos ? "" : pattern.substr(0, star - 1);
}

std::string any_ant_pattern(RandomRoutes& random) {
  std::string pattern = any_segments(random, 2);
  if (random.one_in(3)) {
    pattern += random.any_of({"/*", "/*", "/**", "/a*", "/?", "/{id}"});
    pattern += any_segments(random, 1);
  }
  if (pattern.ends_with("**")) return pattern;
  pattern += random.any_of({"", "/*", "/**", "/**", "/**"});
  return pattern.empty() || (pattern.find('*') == std::string::npos && random.one_in(4)) ? pattern + "/"
                                                                                         : pattern;
}

ZuulRoute any_zuul_route(RandomRoutes& random, std::size_t number) {
  ZuulRoute route{.key = fmt::format("r{}", number), .pattern = any_ant_pattern(random)};
  route.backend = pick<Backend>(random, {{"url: http://one", "one", "one"},
                                         {"url: http://two:8081", "two-8081", "two:8081"},
                                         {"url: https://three", "three", "three"},
                                         {"serviceId: ORDERS", "orders", "{endpoint}"}});
  if (route.backend.location.starts_with("url")) route.url_path = random.any_of({"", "", "/", "/s", "/s/"});
  // Zuul makes no proper path when what it strips ends within a segment, or is itself a pattern.
  const bool can_strip = route.pattern.find("a*") == std::string::npos &&
                         head_of(route.pattern).find_first_of("?{") == std::string::npos;
  route.strips = can_strip && !random.one_in(3);
  return route;
}

class ZuulModel {
 public:
  explicit ZuulModel(RandomRoutes& random)
      : prefix_(random.one_in(2) ? "/gw" : ""), strips_(!random.one_in(3)), adds_host_(random.one_in(6)) {
    for (std::size_t left = 1 + random.below(8); left > 0; --left)
      routes_.push_back(any_zuul_route(random, left));
    if (random.one_in(3))
      ignored_ = one_or_two(random, {"/**/b/**", "/**/v1", prefix_ + "/a/*", prefix_ + "/ab/**", "/a/**"});

    // Routes are kept by pattern, so a second with the same one takes the place of the first.
    for (const ZuulRoute& route : routes_) {
      const auto same = std::ranges::find(table_, route.pattern, &ZuulRoute::pattern);
      if (same == table_.end()) {
        table_.push_back(route);
      } else {
        *same = route;
      }
    }
    std::stable_partition(table_.begin(), table_.end(),
                          [](const ZuulRoute& route) { return route.pattern != "/**"; });
  }

  std::string text() const {
    std::string text = "zuul:\n  ignoredServices: '*'\n";
    if (!prefix_.empty()) text += "  prefix: " + prefix_ + "\n";
    if (!strips_) text += "  stripPrefix: false\n";
    if (adds_host_) text += "  addHostHeader: true\n";
    if (!ignored_.empty()) text += "  ignoredPatterns: " + yaml_list(ignored_) + "\n";
    text += "  routes:\n";
    for (const ZuulRoute& route : routes_) {
      text += fmt::format("    {}:\n      path: '{}'\n      {}{}\n", route.key, route.pattern,
                          route.backend.location, route.url_path);
      if (!route.strips) text += "      stripPrefix: false\n";
    }
    return text;
  }

  Call request(RandomRoutes& random) const {
    std::string path = path_near(random, routes_[random.below(routes_.size())].pattern);
    if (!random.one_in(10)) path.insert(0, prefix_);
    if (path == "/gw/" && random.one_in(2)) path.pop_back();
    return any_call(random, path);
  }

  Forward forward(const Call& call) const {
    if (std::ranges::any_of(ignored_, [&](const std::string& each) { return ant_matches(each, call.path); }))
      return {};
    for (const ZuulRoute& route : table_) {
      if (!ant_matches(prefix_ + route.pattern, call.path)) continue;
      std::string path = call.path;
      // The prefix stays if no slash follows it.
      if (strips_ && path.starts_with(prefix_ + "/")) path.erase(0, prefix_.size());
      const std::string head = route.strips ? head_of(route.pattern) : "";
      path.erase(path.find(head), head.size());
      return {route.key, route.backend.upstream, call.with_query(with_single_slashes(route.url_path + path)),
              adds_host_ ? call.authority() : route.backend.host};
    }
    return {};
  }

 private:
  std::string prefix_;
  bool strips_;
  bool adds_host_;
  Texts ignored_;
  /// As the file has them, and as Zuul tries them.
  std::vector<ZuulRoute> routes_;
  std::vector<ZuulRoute> table_;
};

TEST(ZuulImportProperty, RequestsGoWhereZuulSendsThem) {
  expect_same_fates<ZuulModel>(importers::Source::zuul);
}

}  // namespace
}  // namespace tidegate::test::originals
