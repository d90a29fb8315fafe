#include <algorithm>
#include <cmath>
#include <vector>

#include <boost/json/basic_parser_impl.hpp>

#include "libraries.hpp"
#include "read_only.hpp"
#include "resource_guard.hpp"
#include "tidegate/base/json_writer.hpp"
#include "tidegate/base/text.hpp"

namespace tidegate::script {

namespace {

constexpr const char* array_type = "array";
/// A number that Lua cannot hold, kept as its text.
constexpr const char* wide_number_type = "wide number";
constexpr std::size_t max_depth = 200;
constexpr std::size_t steps_per_value = 16;

std::string_view wide_number_text(lua_State* lua, int index) {
  return {static_cast<const char*>(lua_touserdata(lua, index)), lua_rawlen(lua, index)};
}

int wide_number_to_string(lua_State* lua) {
  return push(lua, wide_number_text(lua, 1));
}

void push_number(lua_State* lua, std::string_view text) {
  if (text == "-0" || text.find_first_of(".eE") != std::string_view::npos) {
    if (const auto number = parse_number<double>(text)) return lua_pushnumber(lua, *number);
  } else if (const auto integer = parse_number<lua_Integer>(text)) {
    return lua_pushinteger(lua, *integer);
  }
  std::ranges::copy(text, static_cast<char*>(lua_newuserdatauv(lua, text.size(), 0)));
  push_named_metatable(lua, wide_number_type, {{"__tostring", wide_number_to_string}});
  lua_setmetatable(lua, -2);
}

/// Builds the value on Lua's stack as the parser finds it, so that all of it counts as the script's memory.
class Decoder {
 public:
  using Text = boost::json::string_view;
  using Error = boost::json::error_code;

  static constexpr std::size_t max_object_size = SIZE_MAX;
  static constexpr std::size_t max_array_size = SIZE_MAX;
  static constexpr std::size_t max_key_size = SIZE_MAX;
  static constexpr std::size_t max_string_size = SIZE_MAX;

  explicit Decoder(lua_State* lua) : lua_(lua), guard_(ResourceGuard::of(lua)) {}

  // NOLINTBEGIN(readability-named-parameter,readability-convert-member-functions-to-static)
  bool on_document_begin(Error&) { return true; }
  bool on_document_end(Error&) { return true; }
  bool on_comment_part(Text, Error&) { return true; }
  bool on_comment(Text, Error&) { return true; }
  bool on_object_begin(Error&) { return open(in_object); }
  bool on_array_begin(Error&) { return open(0); }
  bool on_object_end(std::size_t, Error&) { return close(); }
  bool on_array_end(std::size_t, Error&) { return close(); }
  bool on_key_part(Text part, std::size_t, Error&) { return add_part(part); }
  bool on_string_part(Text part, std::size_t, Error&) { return add_part(part); }
  bool on_number_part(Text part, Error&) { return add_part(part); }
  bool on_key(Text last, std::size_t, Error&) { return push_text(last); }
  bool on_string(Text last, std::size_t, Error&) { return push_text(last) && store(); }
  // From the text, since the parser's own doubles are not always the nearest.
  bool on_int64(std::int64_t, Text last, Error&) { return store_number(last); }
  bool on_uint64(std::uint64_t, Text last, Error&) { return store_number(last); }
  bool on_double(double, Text last, Error&) { return store_number(last); }
  bool on_bool(bool truth, Error&) {
    lua_pushboolean(lua_, truth ? 1 : 0);
    return store();
  }
  bool on_null(Error&) {
    push_json_null(lua_);
    return store();
  }
  // NOLINTEND(readability-named-parameter,readability-convert-member-functions-to-static)

 private:
  static constexpr lua_Integer in_object = -1;

  bool open(lua_Integer length) {
    luaL_checkstack(lua_, 8, nullptr);
    lua_newtable(lua_);
    if (length != in_object) mark_as_array(lua_);
    lengths_.push_back(length);
    return true;
  }

  bool close() {
    lengths_.pop_back();
    return store();
  }

  bool add_part(std::string_view part) {
    guard_.spend(part.size());
    parts_ += part;
    return true;
  }

  std::string_view whole(std::string_view last) { return parts_.empty() ? last : parts_.append(last); }

  bool push_text(std::string_view last) {
    push(lua_, whole(last));
    parts_.clear();
    return true;
  }

  bool store_number(std::string_view last) {
    push_number(lua_, whole(last));
    parts_.clear();
    return store();
  }

  bool store() {
    guard_.spend(steps_per_value);
    if (lengths_.empty()) return true;
    lengths_.back() == in_object ? lua_rawset(lua_, -3) : lua_rawseti(lua_, -2, ++lengths_.back());
    return true;
  }

  lua_State* lua_;
  ResourceGuard& guard_;
  /// Of the arrays and objects that are open.
  std::vector<lua_Integer> lengths_;
  std::string parts_;
};

int decode(lua_State* lua) {
  const std::string_view text = without_bom(text_argument(lua, 1));
  boost::json::parse_options options;
  options.max_depth = max_depth;
  boost::json::basic_parser<Decoder> parser(options, lua);
  boost::json::error_code error;
  const std::size_t parsed = parser.write_some(false, text.data(), text.size(), error);
  if (error == boost::json::error::too_deep) fail("the JSON is nested over {} deep", max_depth);
  if (error || parsed < text.size())
    fail("not JSON: {} at byte {}",
         text.empty() ? "no text"
         : error      ? error.message()
                      : "extra text",
         parsed + 1);
  return 1;
}

/// Writes the value on top of the stack. It runs none of the script's metamethods.
class Encoder {
 public:
  explicit Encoder(lua_State* lua) : lua_(lua), guard_(ResourceGuard::of(lua)) {}

  void write_and_pop(std::size_t depth) {
    guard_.spend(steps_per_value);
    guard_.require_room(text.size());
    const int type = lua_type(lua_, -1);
    if (type == LUA_TTABLE) {
      write_table(depth);
    } else if (type == LUA_TSTRING) {
      write_text(text_at(lua_, -1));
    } else if (type == LUA_TNUMBER) {
      write_number();
    } else if (type == LUA_TBOOLEAN) {
      text += lua_toboolean(lua_, -1) != 0 ? "true" : "false";
    } else if (type == LUA_TNIL || type == LUA_TLIGHTUSERDATA) {
      text += "null";
    } else if (luaL_testudata(lua_, -1, wide_number_type) != nullptr) {
      text += wide_number_text(lua_, -1);
    } else {
      fail("JSON cannot hold a {}", luaL_typename(lua_, -1));
    }
    lua_pop(lua_, 1);
  }

  std::string text;

 private:
  void write_text(std::string_view value) {
    guard_.spend(value.size() / 4);
    append_json_string(text, value);
  }

  void write_number() {
    if (lua_isinteger(lua_, -1) != 0) {
      text += fmt::format_int(lua_tointeger(lua_, -1)).c_str();
      return;
    }
    const double number = lua_tonumber(lua_, -1);
    if (!std::isfinite(number)) fail("JSON cannot hold {}", number);
    const std::string digits = fmt::format("{}", number);
    text.append(digits).append(digits.find_first_of(".e") == std::string::npos ? ".0" : "");
  }

  bool is_marked_as_array() const {
    if (lua_getmetatable(lua_, -1) == 0) return false;
    luaL_getmetatable(lua_, array_type);
    const bool is_marked = lua_rawequal(lua_, -1, -2) != 0;
    lua_pop(lua_, 2);
    return is_marked;
  }

  void write_table(std::size_t depth) {
    if (depth == max_depth) fail("the table holds itself, or is nested over {} deep", max_depth);
    luaL_checkstack(lua_, 8, nullptr);
    see_through(lua_, -1);
    // Copies, since a collection may take entries out of a weak table.
    std::vector<std::string> names;
    lua_Integer item_count = 0;
    for (lua_pushnil(lua_); lua_next(lua_, -2) != 0; lua_pop(lua_, 1)) {
      guard_.spend(steps_per_value);
      if (lua_type(lua_, -2) == LUA_TSTRING) {
        guard_.spend(names.emplace_back(text_at(lua_, -2)).size() / 64);
      } else if (lua_isinteger(lua_, -2) != 0) {
        ++item_count;
      } else {
        fail("JSON cannot have a {} as a key", luaL_typename(lua_, -2));
      }
    }
    if (item_count == 0 && !is_marked_as_array()) return write_object(names, depth);
    if (!names.empty()) fail("an array cannot also have the key {}", in_quotes(names.front()));
    write_array(item_count, depth);
  }

  void write_array(lua_Integer length, std::size_t depth) {
    text += '[';
    for (lua_Integer i = 1; i <= length; ++i) {
      if (lua_rawgeti(lua_, -1, i) == LUA_TNIL)
        fail("an array has a hole at {}; use table.remove or json.null, or text for an object's keys", i);
      if (i > 1) text += ',';
      write_and_pop(depth + 1);
    }
    text += ']';
  }

  void write_object(std::vector<std::string>& names, std::size_t depth) {
    // Lua's own order differs from one process to the next.
    std::ranges::sort(names, [&](std::string_view one, std::string_view other) {
      guard_.spend(1 + one.size() / 64);
      return one < other;
    });
    text += '{';
    for (const std::string& name : names) {
      if (&name != names.data()) text += ',';
      write_text(name);
      text += ':';
      push(lua_, name);
      lua_rawget(lua_, -2);
      write_and_pop(depth + 1);
    }
    text += '}';
  }

  lua_State* lua_;
  ResourceGuard& guard_;
};

int encode(lua_State* lua) {
  luaL_checkany(lua, 1);
  lua_settop(lua, 1);

  Encoder encoder(lua);
  encoder.write_and_pop(0);
  return push(lua, encoder.text);
}

int array(lua_State* lua) {
  if (lua_isnoneornil(lua, 1)) {
    lua_settop(lua, 0);
    lua_newtable(lua);
  }
  luaL_checktype(lua, 1, LUA_TTABLE);
  lua_settop(lua, 1);
  if (lua_getmetatable(lua, 1) == 0) mark_as_array(lua);
  lua_settop(lua, 1);
  return 1;
}

}  // namespace

void mark_as_array(lua_State* lua) {
  push_named_metatable(lua, array_type);
  lua_setmetatable(lua, -2);
}

void push_json_null(lua_State* lua) {
  lua_pushlightuserdata(lua, nullptr);
}

int open_json(lua_State* lua) {
  lua_newtable(lua);
  add_functions(lua, {{"decode", bound<decode>}, {"encode", bound<encode>}, {"array", array}});
  push_json_null(lua);
  lua_setfield(lua, -2, "null");
  return 1;
}

}  // namespace tidegate::script
