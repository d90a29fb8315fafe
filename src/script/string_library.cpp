#include <algorithm>
#include <cstdint>
#include <cstring>

#include "libraries.hpp"
#include "pattern_matcher.hpp"
#include "tidegate/base/text.hpp"

namespace tidegate::script {

namespace {

using Capture = PatternMatcher::Capture;

/// The search of one pattern in one subject, which are the first two arguments or upvalues.
class Search {
 public:
  Search(lua_State* lua, std::string_view subject, std::string_view pattern, bool may_be_anchored)
      : lua_(lua),
        subject_(subject),
        is_anchored_(may_be_anchored && pattern.starts_with('^')),
        matcher_(subject, pattern.substr(is_anchored_ ? 1 : 0), ResourceGuard::of(lua)) {}

  /// Finds the first match from there on, but for one that ends at `previous_end`.
  bool find(std::size_t from, std::optional<std::size_t> previous_end = {}) {
    for (start = from; start <= subject_.size(); ++start) {
      const std::optional<std::size_t> found = matcher_.match_at(start);
      if (found && found != previous_end) {
        end = *found;
        return true;
      }
      if (is_anchored_) break;
    }
    return false;
  }

  bool is_anchored() const { return is_anchored_; }
  std::string_view matched() const { return subject_.substr(start, end - start); }
  std::size_t capture_count() const { return matcher_.captures().size(); }

  /// In a pattern without captures, the first is the whole match.
  void push_capture(std::size_t index) const {
    if (index == 0 && capture_count() == 0) {
      push(lua_, matched());
      return;
    }
    if (index >= capture_count()) fail("invalid capture index %{} in replacement string", index + 1);
    const Capture& capture = matcher_.captures()[index];
    if (capture.kind == Capture::Kind::open) fail("unfinished capture");
    if (capture.kind == Capture::Kind::position)
      return lua_pushinteger(lua_, static_cast<lua_Integer>(capture.start) + 1);
    push(lua_, subject_.substr(capture.start, capture.size));
  }

  /// Returns how many there are.
  int push_captures(std::size_t at_least = 1) const {
    const std::size_t count = std::max(capture_count(), at_least);
    luaL_checkstack(lua_, static_cast<int>(count), "too many captures");
    for (std::size_t i = 0; i < count; ++i) push_capture(i);
    return static_cast<int>(count);
  }

  std::size_t start = 0;
  std::size_t end = 0;

 private:
  lua_State* lua_;
  std::string_view subject_;
  bool is_anchored_;
  PatternMatcher matcher_;
};

/// The third argument as an offset, which may be past the end.
std::size_t start_argument(lua_State* lua, std::string_view subject) {
  const lua_Integer position = luaL_optinteger(lua, 3, 1);
  if (position >= 0) return static_cast<std::size_t>(std::max<lua_Integer>(position, 1) - 1);
  return static_cast<std::size_t>(std::max<lua_Integer>(std::ssize(subject) + position, 0));
}

int push_range(lua_State* lua, std::size_t start, std::size_t end) {
  lua_pushinteger(lua, static_cast<lua_Integer>(start) + 1);
  lua_pushinteger(lua, static_cast<lua_Integer>(end));
  return 2;
}

int find(lua_State* lua) {
  const std::string_view subject = text_argument(lua, 1);
  const std::string_view pattern = text_argument(lua, 2);
  const std::size_t from = start_argument(lua, subject);
  if (from > subject.size()) return push_or_nil(lua, {});
  if (lua_toboolean(lua, 4) != 0 || pattern.find_first_of("^$*+?.([%-") == std::string_view::npos) {
    // Unlike string_view::find, it takes linear time.
    const void* found =
        ::memmem(subject.data() + from, subject.size() - from, pattern.data(), pattern.size());
    if (found == nullptr) return push_or_nil(lua, {});
    const auto start = static_cast<std::size_t>(static_cast<const char*>(found) - subject.data());
    return push_range(lua, start, start + pattern.size());
  }
  Search search(lua, subject, pattern, true);
  if (!search.find(from)) return push_or_nil(lua, {});
  const int count = push_range(lua, search.start, search.end);
  return count + search.push_captures(0);
}

int match(lua_State* lua) {
  const std::string_view subject = text_argument(lua, 1);
  Search search(lua, subject, text_argument(lua, 2), true);
  return search.find(start_argument(lua, subject)) ? search.push_captures() : push_or_nil(lua, {});
}

/// Its upvalues are the subject, the pattern, where to go on, and whether a match has ended there.
int next_match(lua_State* lua) {
  Search search(lua, text_at(lua, lua_upvalueindex(1)), text_at(lua, lua_upvalueindex(2)), false);
  const auto from = static_cast<std::size_t>(lua_tointeger(lua, lua_upvalueindex(3)));
  if (!search.find(from, lua_toboolean(lua, lua_upvalueindex(4)) != 0 ? std::optional(from) : std::nullopt))
    return 0;
  lua_pushinteger(lua, static_cast<lua_Integer>(search.end));
  lua_replace(lua, lua_upvalueindex(3));
  lua_pushboolean(lua, 1);
  lua_replace(lua, lua_upvalueindex(4));
  return search.push_captures();
}

int gmatch(lua_State* lua) {
  const std::string_view subject = text_argument(lua, 1);
  text_argument(lua, 2);
  const std::size_t from = start_argument(lua, subject);
  lua_settop(lua, 2);
  lua_pushinteger(lua, static_cast<lua_Integer>(from));
  lua_pushboolean(lua, 0);
  lua_pushcclosure(lua, bound<next_match>, 4);
  return 1;
}

void add(luaL_Buffer& out, std::string_view text) {
  luaL_addlstring(&out, text.data(), text.size());
}

void add_filled_in(lua_State* lua, const Search& search, std::string_view text, luaL_Buffer& out) {
  ResourceGuard::of(lua).spend(text.size());
  for (std::size_t at = 0; (at = text.find('%')) != std::string_view::npos; text.remove_prefix(at + 2)) {
    add(out, text.substr(0, at));
    const char name = at + 1 < text.size() ? text[at + 1] : '\0';
    if (name == '%' || name == '0') {
      add(out, name == '%' ? "%" : search.matched());
    } else if (is_digit(name)) {
      search.push_capture(static_cast<std::size_t>(name - '1'));
      luaL_addvalue(&out);
    } else {
      fail("invalid use of '%' in replacement string");
    }
  }
  add(out, text);
}

void add_replacement(lua_State* lua, const Search& search, luaL_Buffer& out) {
  if (lua_isstring(lua, 3) != 0) return add_filled_in(lua, search, text_at(lua, 3), out);
  if (lua_istable(lua, 3)) {
    search.push_capture(0);
    lua_gettable(lua, 3);
  } else {
    lua_pushvalue(lua, 3);
    lua_call(lua, search.push_captures(), 1);
  }
  if (lua_isstring(lua, -1) != 0) return luaL_addvalue(&out);
  if (lua_toboolean(lua, -1) != 0) fail("invalid replacement value (a {})", luaL_typename(lua, -1));
  lua_pop(lua, 1);
  add(out, search.matched());
}

int gsub(lua_State* lua) {
  const std::string_view subject = text_argument(lua, 1);
  Search search(lua, subject, text_argument(lua, 2), true);
  const lua_Integer max_count = luaL_optinteger(lua, 4, LUA_MAXINTEGER);
  luaL_argexpected(lua, lua_isstring(lua, 3) != 0 || lua_istable(lua, 3) || lua_isfunction(lua, 3), 3,
                   "string/function/table");

  luaL_Buffer out;
  luaL_buffinit(lua, &out);
  std::size_t copied = 0;
  lua_Integer count = 0;
  while (count < max_count && search.find(copied, count > 0 ? std::optional(copied) : std::nullopt)) {
    add(out, subject.substr(copied, search.start - copied));
    add_replacement(lua, search, out);
    copied = search.end;
    ++count;
    if (search.is_anchored()) break;
  }
  add(out, subject.substr(copied));
  luaL_pushresult(&out);
  lua_pushinteger(lua, count);
  return 2;
}

/// The library's own takes a turn for each repeat, even of empty text.
int rep(lua_State* lua) {
  const std::string_view text = text_argument(lua, 1);
  const lua_Integer count = luaL_checkinteger(lua, 2);
  const std::string_view separator = lua_isnoneornil(lua, 3) ? "" : text_argument(lua, 3);
  const std::size_t period = text.size() + separator.size();
  if (count <= 0 || period == 0) return push(lua, "");
  std::size_t size = 0;
  ResourceGuard::of(lua).require_room(__builtin_mul_overflow(period, count, &size) ? SIZE_MAX : size);

  luaL_Buffer out;
  char* const bytes = luaL_buffinitsize(lua, &out, size);
  std::ranges::copy(separator, std::ranges::copy(text, bytes).out);
  for (std::size_t done = period; done < size; done *= 2)
    std::memcpy(bytes + done, bytes, std::min(done, size - done));
  luaL_pushresultsize(&out, size - separator.size());
  return 1;
}

}  // namespace

int open_string(lua_State* lua) {
  luaopen_string(lua);
  add_functions(lua, {{"find", bound<find>},
                      {"match", bound<match>},
                      {"gmatch", gmatch},
                      {"gsub", bound<gsub>},
                      {"rep", rep}});
  return 1;
}

}  // namespace tidegate::script
