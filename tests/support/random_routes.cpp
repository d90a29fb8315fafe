#include "support/random_routes.hpp"

#include <fmt/format.h>

namespace tidegate::test {

std::string RandomRoutes::path(const std::vector<std::string>& segments, std::size_t most) {
  std::string text;
  for (std::size_t left = below(most + 1); left > 0; --left)
    text += "/" + fmt::format(fmt::runtime(any_of(segments)), left);
  return text.empty() ? "/" : text;
}

std::string RandomRoutes::host_pattern() {
  return any_of({"a.test", "b.a.test", "c.test", "'*.test'", "'*.a.test'"});
}

std::string RandomRoutes::prefix() {
  return path({"a", "b", "ab"}, 2);
}

std::string RandomRoutes::regex() {
  std::string text = any_of({"", "^", "(?i)"});
  for (std::size_t left = 1 + below(3); left > 0; --left)
    text += any_of({"/a", "/a", "/b", "/(a|ab)", "/[0-9]+", R"(/\d{1,2})", "/[^/]+", "(/b)?", ".*", "/?",
                    "b*", "(?:/a)+", "|/b"});
  return text + any_of({"", "$"});
}

std::string RandomRoutes::match() {
  const auto one_or_two = [&](const auto& make) {
    return one_in(4) ? fmt::format("[{}, {}]", make(), make()) : make();
  };
  const auto condition = [&] {
    return any_of(
        {"'1'", "'2'", "{present: true}", "{present: false}", "{regex: '[0-9]+'}", "{regex: '1|x.*'}"});
  };
  std::vector<std::string> keys;
  switch (below(5)) {
    case 4:
      keys.push_back("starts_with: " + one_or_two([&] { return prefix() + any_of({"", "", "/", "b"}); }));
      break;
    case 0:
      keys.push_back("regex: '" + regex() + "'");
      break;
    case 1:
      keys.push_back("path: " + one_or_two([&] {
                       const std::string text = path({"a", "b", "ab", "1", "{{p{}}}"}, 3);
                       return "'" + text + (text != "/" && one_in(6) ? "/'" : "'");
                     }));
      break;
    default:
      keys.push_back("prefix: " + one_or_two([&] { return prefix(); }));
  }
  if (one_in(2)) keys.push_back("hosts: " + one_or_two([&] { return host_pattern(); }));
  if (one_in(4)) keys.push_back("methods: " + any_of({"GET", "POST", "[GET, PUT]"}));
  if (one_in(4)) keys.push_back("headers: {" + any_of({"X-A", "x-a", "X-B"}) + ": " + condition() + "}");
  if (one_in(6)) keys.push_back("cookies: {c: " + condition() + "}");
  if (one_in(6)) keys.push_back("query: {q: " + condition() + "}");
  if (one_in(6)) keys.push_back("clients: " + any_of({"10.0.0.0/8", "10.1.0.0/16", "0.0.0.0/0", "'::/0'"}));
  if (one_in(8)) keys.push_back("listeners: " + any_of({"one", "two"}));
  return fmt::format("priority: {}, match: {{{}}}", one_in(6) ? any_of({"-1", "1"}) : "0",
                     fmt::join(keys, ", "));
}

routing::SampleRequest RandomRoutes::request() {
  const auto value = [&] { return any_of({"1", "2", "12", "x", "y", ""}); };
  std::string target = path({"a", "a", "b", "ab", "1", "123", "A", "bb", "%61", "a%2Fb", "..", ""}, 4);
  if (one_in(3)) target += "?q=" + value();
  routing::SampleRequest request{
      .url = "http://" + any_of({"a.test", "b.a.test", "d.a.test", "c.test", "d.test", "other", "A.test."}) +
             target,
      .method = any_of({"GET", "GET", "POST", "PUT", "DELETE"}),
      .listener = any_of({"one", "two"}),
      .client = any_of({"127.0.0.1", "10.0.0.1", "10.1.0.1", "2001:db8::1"})};
  for (const char* name : {"X-A", "X-B"}) {
    if (one_in(2)) request.headers.emplace_back(name, value());
  }
  if (one_in(2)) request.headers.emplace_back("Cookie", "d=1; c=" + value());
  return request;
}

}  // namespace tidegate::test
