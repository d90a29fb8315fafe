#include "target_access.hpp"

#include <algorithm>
#include <vector>

#include <fmt/ranges.h>

#include "read_only.hpp"
#include "tidegate/http/target.hpp"

namespace tidegate::script {

namespace {

std::string escaped(std::string_view text, std::string_view what, std::string_view forbidden) {
  const auto found = std::ranges::find_if(text, [&](char c) {
    return is_control(c) || contains(forbidden, {&c, 1});
  });
  if (found != text.end()) fail("a {} cannot have {} in it", what, in_quotes({&*found, 1}));
  return http::escape_path(text);
}

}  // namespace

std::string checked_path(std::string_view path) {
  if (!path.starts_with('/')) fail("a path starts with \"/\", and {} does not", in_quotes(path));
  std::string result = escaped(path, "path", "?#");
  Arena scratch;
  const std::optional<http::Path> normal = http::normalize_path(result, scratch);
  if (!normal || normal->forwarded != result)
    fail("the path {} is malformed, or has a dot segment", in_quotes(path));
  return result;
}

std::string checked_query(std::string_view query) {
  return escaped(query, "query", "#");
}

std::string query_of_table(lua_State* lua, int index, std::size_t max_size) {
  see_through(lua, index);
  std::vector<std::string> pairs;
  std::size_t size = 0;
  for (lua_pushnil(lua); lua_next(lua, index) != 0; lua_pop(lua, 1)) {
    if (lua_type(lua, -2) != LUA_TSTRING || lua_isstring(lua, -1) == 0)
      fail("a query's table has names, each with text or a number");
    size += text_at(lua, -2).size() + text_at(lua, -1).size() + 2;
    if (size > max_size) fail("the query is over {} bytes", max_size);
    pairs.push_back(http::percent_encode(text_at(lua, -2)) + "=" + http::percent_encode(text_at(lua, -1)));
  }
  std::ranges::sort(pairs);
  return fmt::format("{}", fmt::join(pairs, "&"));
}

}  // namespace tidegate::script
