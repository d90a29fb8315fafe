#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <regex>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "importers/property_support.hpp"

namespace tidegate::test::originals {
namespace {

using Variables = std::map<std::string, std::string>;

/// A path on its way through the filters.
struct Passage {
  std::string path;
  Variables variables;
  bool is_prefixed = false;
  bool preserves_host = false;
};

struct SpringPredicate {
  std::string text;
  std::function<bool(const Call&)> holds;
};

struct SpringFilter {
  std::string text;
  std::function<void(Passage&)> run;
};

struct SpringRoute {
  std::string id;
  Backend backend;
  int order = 0;
  Texts patterns;
  bool takes_final_slash = true;
  std::vector<SpringPredicate> predicates;
  std::vector<SpringFilter> filters;
};

/// What a PathPattern captures, if it matches. The only variables are `id` and `rest`.
std::optional<Variables> captures(const std::string& pattern, const std::string& path,
                                  bool takes_final_slash) {
  const Texts wanted = parts_of(pattern);
  Variables variables;
  std::string rest = path;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const std::string& part = wanted[i];
    if (part == "**" || part == "{*rest}") {
      variables["rest"] = rest;
      return variables;
    }
    if (rest.empty()) return std::nullopt;
    // Only a final `*` takes an empty segment.
    if (rest == "/" && part == "*" && i + 1 == wanted.size() && !pattern.ends_with('/')) return variables;
    const std::string segment = rest.substr(1, rest.find('/', 1) - 1);
    if (segment.empty() || !fits(part, segment)) return std::nullopt;
    if (part == "{id:[ab]+}" && segment.find_first_not_of("ab") != std::string::npos) return std::nullopt;
    if (part.starts_with("{id")) variables["id"] = segment;
    rest.erase(0, 1 + segment.size());
  }
  const bool ends_well =
      pattern.ends_with('/') ? rest == "/" : rest.empty() || (takes_final_slash && rest == "/");
  return ends_well ? std::optional(variables) : std::nullopt;
}

/// The first of the route's patterns that matches gives the variables.
std::optional<Variables> match_of(const SpringRoute& route, const Call& call) {
  if (!std::ranges::all_of(route.predicates, [&](const SpringPredicate& each) { return each.holds(call); }))
    return std::nullopt;
  if (route.patterns.empty()) return Variables();
  for (const std::string& pattern : route.patterns) {
    if (auto variables = captures(pattern, call.path, route.takes_final_slash)) return variables;
  }
  return std::nullopt;
}

SpringPredicate host_predicate(const Texts& patterns) {
  return {fmt::format("Host={}", fmt::join(patterns, ",")), [patterns](const Call& call) {
            return std::ranges::any_of(patterns, [&](const std::string& pattern) {
              const Texts name_and_port = parts_of(pattern, ':');
              return all_fit(parts_of(name_and_port[0], '.'), parts_of(call.host, '.')) &&
                     (name_and_port.size() == 1 || name_and_port[1] == call.port);
            });
          }};
}

/// The value of `q` among pairs such as those of a query.
std::optional<std::string> value_in(const std::string& pairs, char separator) {
  for (const std::string& pair : parts_of(pairs, separator)) {
    if (pair.starts_with("q=")) return pair.substr(2);
  }
  return std::nullopt;
}

/// The regex must match the whole value. Without one, any value will do.
SpringPredicate value_predicate(const std::string& start, const std::string& regex,
                                const std::function<std::optional<std::string>(const Call&)>& value_of) {
  return {regex.empty() ? start : start + ", " + regex,
          [value_of, whole = std::regex(regex.empty() ? ".*" : regex)](const Call& call) {
            const std::optional<std::string> value = value_of(call);
            return value && std::regex_match(*value, whole);
          }};
}

std::vector<SpringPredicate> any_predicates(RandomRoutes& random) {
  std::vector<SpringPredicate> all;
  if (random.one_in(4)) {
    all.push_back(
        host_predicate(one_or_two(random, {"api.example.com", "*.example.com", "**.example.com",
                                           "{sub}.example.com", "api.**", "api.example.com:9000"})));
  }
  if (random.one_in(5)) {
    const Texts methods = one_or_two(random, {"GET", "POST", "PUT"});
    all.push_back({fmt::format("Method={}", fmt::join(methods, ",")),
                   [methods](const Call& call) { return has(methods, call.method); }});
  }
  if (random.one_in(8)) {
    all.push_back(value_predicate("Header=X-One", random.any_of({"", "a", "a.*", "a|b"}),
                                  [](const Call& call) { return call.header("X-One"); }));
  }
  if (random.one_in(8)) {
    all.push_back(value_predicate("Query=q", random.any_of({"", "a", "a.*", "a|b"}),
                                  [](const Call& call) { return value_in(call.query, '&'); }));
  }
  if (random.one_in(10)) {
    all.push_back(value_predicate("Cookie=q", random.any_of({"a", "a.*", "a|b"}), [](const Call& call) {
      return value_in(call.header("Cookie").value_or(""), ';');
    }));
  }
  if (random.one_in(10)) {
    all.push_back(
        {"RemoteAddr=192.0.2.1/24", [](const Call& call) { return call.client.starts_with("192.0.2."); }});
  }
  return all;
}

SpringFilter strip_prefix(std::size_t count) {
  return {fmt::format("StripPrefix={}", count), [count](Passage& passage) {
            const Texts segments = parts_of(passage.path);
            std::string kept;
            for (std::size_t i = count; i < segments.size(); ++i) kept += "/" + segments[i];
            passage.path = kept.empty() || passage.path.ends_with('/') ? kept + "/" : kept;
          }};
}

/// Only the first in a chain counts.
SpringFilter prefix_path(const std::string& prefix) {
  return {"PrefixPath=" + prefix, [prefix](Passage& passage) {
            if (!passage.is_prefixed) passage.path.insert(0, prefix);
            passage.is_prefixed = true;
          }};
}

/// It replaces every match, wherever that starts.
SpringFilter any_rewrite_path(RandomRoutes& random) {
  // Spring's arguments, then the same for std::regex, whose groups have no names.
  const auto rule = pick<Texts>(random, {{R"(/a/(?<rest>.*), /$\{rest})", "/a/(.*)", "/$1"},
                                         {R"(/a/?(?<rest>.*), /$\{rest})", "/a/?(.*)", "/$1"},
                                         {R"(/a(?<rest>/.*|$), $\{rest})", "/a(/.*|$)", "$1"},
                                         {"/([^/]+)/(.+), /$2/$1", "/([^/]+)/(.+)", "/$2/$1"},
                                         {"^/v1, /b", "^/v1", "/b"},
                                         {"/b, /v1", "/b", "/v1"}});
  return {"RewritePath=" + rule[0], [regex = std::regex(rule[1]), with = rule[2]](Passage& passage) {
            passage.path = std::regex_replace(passage.path, regex, with);
          }};
}

/// The variable comes from the path as it was matched, whatever has become of that since.
SpringFilter set_path(const std::string& start, const std::string& variable) {
  return {"SetPath=" + start + (variable.empty() ? "" : "{" + variable + "}"),
          [start, variable](Passage& passage) { passage.path = start + passage.variables[variable]; }};
}

SpringFilter any_filter(RandomRoutes& random, const Texts& patterns) {
  const auto all_have = [&](const char* text) {
    return !patterns.empty() && std::ranges::all_of(patterns, [&](const std::string& pattern) {
      return pattern.find(text) != std::string::npos;
    });
  };
  switch (random.below(9)) {
    case 0:
    case 1:
      return strip_prefix(1 + random.below(2));
    case 2:
    case 3:
      return prefix_path(random.any_of({"/a", "/p", "/p/b"}));
    case 4:
    case 5:
      return any_rewrite_path(random);
    case 6:
      return {"PreserveHostHeader", [](Passage& passage) { passage.preserves_host = true; }};
    default:
      if (all_have("{*rest}")) return set_path("/s", "rest");
      if (all_have("{id")) return set_path("/a/", "id");
      return set_path(random.any_of({"/", "/a/s"}), "");
  }
}

std::string any_path_pattern(RandomRoutes& random) {
  std::string pattern = any_segments(random, 1);
  if (random.one_in(2)) pattern += random.any_of({"/*", "/{id}", "/{id}", "/{id:[ab]+}", "/a*", "/?"});
  pattern += any_segments(random, 1);
  pattern += random.any_of({"", "", "/", "/*", "/**", "/**", "/**", "/{*rest}"});
  return pattern.empty() ? "/" : pattern;
}

SpringRoute any_spring_route(RandomRoutes& random, std::size_t number) {
  SpringRoute route{.id = fmt::format("r{}", number)};
  // Spring drops the path of a `uri`.
  route.backend = pick<Backend>(random, {{"http://one", "one", "one"},
                                         {"http://one/unused", "one", "one"},
                                         {"http://two:8081", "two-8081", "two:8081"},
                                         {"https://three", "three", "three"},
                                         {"lb://ORDERS", "orders", "{endpoint}"}});
  route.order = pick<int>(random, {0, 0, 0, -1, 1});
  route.predicates = any_predicates(random);
  if (route.predicates.empty() || !random.one_in(4)) {
    for (std::size_t left = random.one_in(4) ? 2 : 1; left > 0; --left)
      route.patterns.push_back(any_path_pattern(random));
  }
  route.takes_final_slash = !random.one_in(8);
  for (std::size_t left = random.below(4); left > 0; --left)
    route.filters.push_back(any_filter(random, route.patterns));
  return route;
}

template <class Step>
Texts texts_of(const std::vector<Step>& steps) {
  Texts texts;
  texts.reserve(steps.size());
  for (const Step& step : steps) texts.push_back(step.text);
  return texts;
}

class SpringModel {
 public:
  explicit SpringModel(RandomRoutes& random) {
    for (std::size_t left = 1 + random.below(8); left > 0; --left)
      routes_.push_back(any_spring_route(random, left));
    for (std::size_t left = random.one_in(3) ? 1 + random.below(2) : 0; left > 0; --left)
      defaults_.push_back(any_filter(random, {}));
  }

  std::string text() const {
    std::string text = "spring:\n  cloud:\n    gateway:\n";
    if (!defaults_.empty()) text += "      default-filters: " + yaml_list(texts_of(defaults_)) + "\n";
    text += "      routes:\n";
    for (const SpringRoute& route : routes_) {
      text += fmt::format("      - id: {}\n        uri: {}\n", route.id, route.backend.location);
      if (route.order != 0) text += fmt::format("        order: {}\n", route.order);
      Texts predicates = texts_of(route.predicates);
      if (!route.patterns.empty()) {
        predicates.push_back(fmt::format("Path={}{}", fmt::join(route.patterns, ","),
                                         route.takes_final_slash ? "" : ",false"));
      }
      text += "        predicates: " + yaml_list(predicates) + "\n";
      if (!route.filters.empty()) text += "        filters: " + yaml_list(texts_of(route.filters)) + "\n";
    }
    return text;
  }

  Call request(RandomRoutes& random) const {
    const Texts& patterns = routes_[random.below(routes_.size())].patterns;
    Call call = any_call(random, path_near(random, patterns.empty() ? "/**" : random.any_of(patterns)));
    if (!random.one_in(3)) call.headers.emplace_back("X-One", random.any_of({"a", "A", "ab", "b"}));
    if (!random.one_in(3)) call.headers.emplace_back("Cookie", random.any_of({"q=a", "q=ab", "q=b; r=a"}));
    call.client = random.any_of({"192.0.2.7", "198.51.100.7"});
    return call;
  }

  Forward forward(const Call& call) const {
    const SpringRoute* best = nullptr;
    Passage passage{.path = call.path};
    for (const SpringRoute& route : routes_) {
      if (best != nullptr && route.order >= best->order) continue;
      if (const std::optional<Variables> variables = match_of(route, call)) {
        best = &route;
        passage.variables = *variables;
      }
    }
    if (best == nullptr) return {};
    // Both lists are numbered from one and sorted together, so they take turns.
    for (std::size_t i = 0; i < std::max(defaults_.size(), best->filters.size()); ++i) {
      if (i < defaults_.size()) defaults_[i].run(passage);
      if (i < best->filters.size()) best->filters[i].run(passage);
    }
    // Spring's URI builder merges slashes as it puts the backend's URL together.
    return {best->id, best->backend.upstream, call.with_query(with_single_slashes(passage.path)),
            passage.preserves_host ? call.authority() : best->backend.host};
  }

 private:
  std::vector<SpringRoute> routes_;
  std::vector<SpringFilter> defaults_;
};

TEST(SpringImportProperty, RequestsGoWhereSpringSendsThem) {
  expect_same_fates<SpringModel>(importers::Source::spring);
}

}  // namespace
}  // namespace tidegate::test::originals
