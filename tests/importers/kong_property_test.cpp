#include <algorithm>
#include <cctype>
#include <cstddef>
#include <map>
#include <optional>
#include <regex>
#include <string>
#include <tuple>
#include <vector>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "importers/property_support.hpp"

namespace tidegate::test::originals {
namespace {

struct KongPath {
  /// Without the `~` of a regex.
  std::string text;
  std::optional<std::regex> regex;
};

struct KongRoute {
  std::string name;
  Backend service;
  std::string service_path;
  Texts methods;
  Texts hosts;
  std::map<std::string, Texts> headers;
  std::vector<KongPath> paths;
  std::size_t regex_priority = 0;
  bool strips = true;
  bool preserves_host = false;
  bool asks_for_v1 = false;
};

std::string lowered(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

bool takes_host(const std::string& pattern, const Call& call) {
  const Texts name_and_port = parts_of(pattern, ':');
  return fits(name_and_port[0], call.host) && (name_and_port.size() == 1 || name_and_port[1] == call.port);
}

/// Case never counts, and a regex may match anywhere in the value.
bool takes_value(const std::string& wanted, const std::string& value) {
  if (wanted.starts_with("~*")) return std::regex_search(lowered(value), std::regex(wanted.substr(2)));
  return lowered(wanted) == lowered(value);
}

bool takes_all_but_path(const KongRoute& route, const Call& call) {
  if (!route.methods.empty() && !has(route.methods, call.method)) return false;
  const auto is_host = [&](const std::string& host) { return takes_host(host, call); };
  if (!route.hosts.empty() && std::ranges::none_of(route.hosts, is_host)) return false;
  return std::ranges::all_of(route.headers, [&](const auto& header) {
    const std::optional<std::string> value = call.header(header.first);
    return value && std::ranges::any_of(header.second,
                                        [&](const std::string& each) { return takes_value(each, *value); });
  });
}

/// What is left of the path. A match starts at its start, and may end within a segment.
std::optional<std::string> rest_after(const KongPath& pattern, const std::string& path) {
  if (!pattern.regex)
    return path.starts_with(pattern.text) ? std::optional(path.substr(pattern.text.size())) : std::nullopt;
  std::smatch found;
  if (!std::regex_search(path, found, *pattern.regex, std::regex_constants::match_continuous))
    return std::nullopt;
  return found.suffix().str();
}

/// Kinds of condition, no wildcard host, headers, a regex, its priority, the length of a plain path.
using KongRank = std::tuple<int, bool, std::size_t, bool, std::size_t, std::size_t>;

/// Each path of a route is ranked by itself.
KongRank rank_of(const KongRoute& route, const KongPath& path) {
  int kinds = 0;
  for (const bool lacks :
       {route.methods.empty(), route.hosts.empty(), route.headers.empty(), route.paths.empty()})
    kinds += lacks ? 0 : 1;
  const auto is_wild = [](const std::string& host) { return host.find('*') != std::string::npos; };
  const bool is_regex = path.regex.has_value();
  return {kinds,
          !route.hosts.empty() && std::ranges::none_of(route.hosts, is_wild),
          route.headers.size(),
          is_regex,
          is_regex ? route.regex_priority : 0,
          is_regex || route.paths.empty() ? 0 : path.text.size()};
}

/// v0 joins with one slash, and v1 adds none.
std::string sent_path(const KongRoute& route, bool is_v1, const std::string& path, const std::string& rest) {
  std::string base = route.service_path.empty() ? "/" : route.service_path;
  const std::string kept = route.strips ? rest : path.substr(1);
  if (is_v1) return with_single_slashes(base + kept);
  if (!kept.empty()) return with_single_slashes(base + "/" + kept);
  if (path == "/") return base;
  // With nothing left, the request says whether there is a final slash.
  const std::string bare = base.ends_with('/') ? base.substr(0, base.size() - 1) : base;
  return bare.empty() || path.ends_with('/') ? bare + "/" : bare;
}

KongPath any_kong_path(RandomRoutes& random) {
  const std::string head = any_segments(random, 2);
  if (!random.one_in(3)) return {head.empty() || random.one_in(4) ? head + "/" : head, std::nullopt};
  const std::string text =
      head + random.any_of({"/[ab]+", "/[^/]+$", "/(a|ab)", "/v\\d+/", "/a?", "/?$", "/.*", "/[^/]+/b"});
  return {text, std::regex(text)};
}

KongRoute any_kong_route(RandomRoutes& random, std::size_t number) {
  KongRoute route{.name = fmt::format("r{}", number)};
  const std::string service = fmt::format("s{}", number);
  route.service = pick<Backend>(random, {{"http://one.test", service, "one.test"},
                                         {"http://one.test:80", service, "one.test"},
                                         {"http://two.test:8081", service, "two.test:8081"},
                                         {"https://three.test", service, "three.test"},
                                         {"http://pool", service, "{endpoint}"}});
  route.service_path = random.any_of({"", "", "/", "/s", "/s/", "/s/t"});
  if (random.one_in(4)) route.methods = one_or_two(random, {"GET", "POST", "PUT"});
  if (random.one_in(3)) {
    route.hosts = one_or_two(random, {"api.example.com", "example.com", "*.example.com", "api.example.*",
                                      "api.example.com:9000", "*.example.com:9000"});
  }
  for (const char* name : {"x-one", "x-two"}) {
    if (random.one_in(6)) route.headers[name] = one_or_two(random, {"a", "AB", "b"});
  }
  if (random.one_in(12)) route.headers["x-one"] = {random.any_of({"~*b", "~*^a"})};
  // Kong refuses a route with no condition at all.
  const bool is_bare = route.methods.empty() && route.hosts.empty() && route.headers.empty();
  if (is_bare || !random.one_in(4)) {
    for (std::size_t left = random.one_in(3) ? 3 : 1; left > 0; --left) {
      const KongPath path = any_kong_path(random);
      if (std::ranges::none_of(route.paths, [&](const KongPath& each) { return each.text == path.text; }))
        route.paths.push_back(path);
    }
  }
  route.regex_priority = random.one_in(2) ? random.below(3) : 0;
  route.strips = !random.one_in(3);
  route.preserves_host = random.one_in(4);
  route.asks_for_v1 = random.one_in(3);
  return route;
}

class KongModel {
 public:
  explicit KongModel(RandomRoutes& random) : is_old_(random.one_in(3)) {
    for (std::size_t left = 1 + random.below(8); left > 0; --left)
      routes_.push_back(any_kong_route(random, left));
  }

  std::string text() const {
    std::string text = fmt::format("_format_version: '{}'\nservices:\n", is_old_ ? "2.1" : "3.0");
    bool has_pool = false;
    for (const KongRoute& route : routes_) {
      has_pool = has_pool || route.service.location == "http://pool";
      text += fmt::format("- name: {}\n  url: {}{}\n  routes:\n  - name: {}\n", route.service.upstream,
                          route.service.location, route.service_path, route.name);
      Texts paths;
      // Before 3.0, a regex is known by its characters.
      for (const KongPath& path : route.paths)
        paths.push_back((path.regex && !is_old_ ? "~" : "") + path.text);
      if (!paths.empty()) text += "    paths: " + yaml_list(paths) + "\n";
      if (!route.methods.empty()) text += "    methods: " + yaml_list(route.methods) + "\n";
      if (!route.hosts.empty()) text += "    hosts: " + yaml_list(route.hosts) + "\n";
      if (!route.headers.empty()) text += "    headers:\n";
      for (const auto& [name, values] : route.headers)
        text += fmt::format("      {}: {}\n", name, yaml_list(values));
      if (route.regex_priority != 0) text += fmt::format("    regex_priority: {}\n", route.regex_priority);
      if (!route.strips) text += "    strip_path: false\n";
      if (route.preserves_host) text += "    preserve_host: true\n";
      if (route.asks_for_v1) text += "    path_handling: v1\n";
    }
    if (has_pool)
      text += "upstreams:\n- name: pool\n  targets: [{target: 'p1.test:8081'}, {target: 'p2.test:8081'}]\n";
    return text;
  }

  Call request(RandomRoutes& random) const {
    const std::vector<KongPath>& paths = routes_[random.below(routes_.size())].paths;
    const std::string text = paths.empty() ? "" : paths[random.below(paths.size())].text;
    const std::string plain_start = text.substr(0, text.find_first_of("[(\\?."));
    Call call = any_call(random, path_near(random, plain_start + "/**"));
    for (const char* name : {"x-one", "x-two"}) {
      if (!random.one_in(3)) call.headers.emplace_back(name, random.any_of({"a", "A", "ab", "b"}));
    }
    return call;
  }

  Forward forward(const Call& call) const {
    const std::vector<KongPath> root = {{"/", std::nullopt}};
    std::optional<KongRank> best;
    Forward sent;
    for (const KongRoute& route : routes_) {
      if (!takes_all_but_path(route, call)) continue;
      for (const KongPath& path : route.paths.empty() ? root : route.paths) {
        const std::optional<std::string> rest = rest_after(path, call.path);
        const KongRank rank = rank_of(route, path);
        if (!rest || (best && rank <= *best)) continue;
        best = rank;
        sent = {route.name, route.service.upstream,
                call.with_query(sent_path(route, is_old_ && route.asks_for_v1, call.path, *rest)),
                route.preserves_host ? call.authority() : route.service.host};
      }
    }
    return sent;
  }

 private:
  bool is_old_;
  std::vector<KongRoute> routes_;
};

TEST(KongImportProperty, RequestsGoWhereKongSendsThem) {
  expect_same_fates<KongModel>(importers::Source::kong);
}

}  // namespace
}  // namespace tidegate::test::originals
