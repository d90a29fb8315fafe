#include "tidegate/script/script.hpp"

#include <algorithm>
#include <deque>

#include <re2/re2.h>

#include "binding.hpp"
#include "tidegate/config/source.hpp"
#include "tidegate/net/openssl.hpp"

namespace tidegate::script {

namespace {

std::string compile(const Script::Source& source, std::string_view prologue) {
  std::string text(without_bom(source.text));
  if (text.starts_with(LUA_SIGNATURE))
    throw config::Invalid(source.name + " is a binary chunk; give its source");
  if (text.starts_with("\xff\xfe") || text.find('\0') < 4)
    throw config::Invalid(source.name + " is UTF-16 or UTF-32; save it as UTF-8");
  if (text.starts_with("#!")) text.insert(0, "--");
  text = fmt::format("{}{}{}", prologue, std::string(static_cast<std::size_t>(source.first_line - 1), '\n'),
                     text);

  const net::Owned<lua_State, lua_close> lua(luaL_newstate());
  if (!lua) throw std::bad_alloc();
  if (luaL_loadbufferx(lua.get(), text.data(), text.size(), ("@" + source.name).c_str(), "t") != LUA_OK)
    throw config::Invalid(printable(text_at(lua.get(), -1)));
  std::string bytecode;
  const auto append = [](lua_State* /*lua*/, const void* bytes, std::size_t size, void* out) {
    static_cast<std::string*>(out)->append(static_cast<const char*>(bytes), size);
    return 0;
  };
  lua_dump(lua.get(), append, &bytecode, 0);
  return bytecode;
}

struct Call {
  std::string function;
  /// Its name is empty unless the first argument is written out.
  Script::Mention argument;
  /// As in pcall(require, "name").
  bool is_indirect;
};

/// The uses of the functions that matter when a config is loaded.
std::vector<Call> calls_in(const Script::Source& source) {
  // Comments and strings are matched too, so that they are passed over.
  static const RE2 tokens(
      R"re(--\[\[(?s:.*?)\]\]|--.*|\[\[(?s:.*?)\]\]|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|)re"
      R"re(\b(require|tidegate\.call|call|set_upstream|set_consumer)\b\s*([(,]?)\s*)re"
      R"re((?:["']([^"'\\\n]*)["'](\s*\.\.)?)?)re",
      RE2::Latin1);
  std::vector<Call> calls;
  re2::StringPiece rest(source.text);
  std::string function, opening, argument, continuation;  // NOLINT(readability-isolate-declaration)
  const char* counted = rest.data();
  std::ptrdiff_t line = source.first_line;
  while (RE2::FindAndConsume(&rest, tokens, &function, &opening, &argument, &continuation)) {
    if (function.empty()) continue;
    line += std::count(std::exchange(counted, rest.data()), rest.data(), '\n');
    calls.push_back({function,
                     {continuation.empty() ? argument : "", fmt::format("{}:{}", source.name, line)},
                     opening == ","});
  }
  return calls;
}

/// Nothing if there is no such file beside the script, or below it.
std::optional<Script::Source> read_module(const std::string& name, const Script::Source& script,
                                          config::Reader& reader) {
  const std::filesystem::path& folder = script.folder;
  static const RE2 valid(R"([\w-]+([./][\w-]+)*)");
  if (!RE2::FullMatch(name, valid)) return std::nullopt;
  std::string path = name;
  std::ranges::replace(path, '.', '/');
  path += ".lua";
  reader.depend_on(folder / path);
  std::error_code ignored;
  if (!exists(folder / path, ignored)) return std::nullopt;
  return Script::Source{script.folder_name / path, config::read_file(folder / path)};
}

}  // namespace

Script::Script(const Source& source, ConfigValue settings, config::Reader& reader)
    : bytecode(compile(source, "local _ENV = ...;")),
      config(std::move(settings)),
      mentions_globals(contains(source.text, "_G")) {
  config.find_secrets(reader.secrets, secrets);
  for (std::deque<Source> unread{source}; !unread.empty(); unread.pop_front()) {
    for (const auto& [function, argument, is_indirect] : calls_in(unread.front())) {
      sets_consumer |= function == "set_consumer";
      names_upstreams |= function.ends_with("call") || function == "set_upstream";
      if (argument.name.empty()) continue;
      if (function == "tidegate.call" || function == "set_upstream") upstreams.push_back(argument);
      if (function != "require" || modules.contains(argument.name)) continue;

      std::optional<Source> found = read_module(argument.name, source, reader);
      if (!found && !is_indirect) missing_modules.push_back(argument);
      if (!found) continue;
      if (modules.size() == max_modules)
        throw config::Invalid(fmt::format("requires over {} modules", max_modules));
      modules[argument.name] = compile(*found, "");
      unread.push_back(std::move(*found));
    }
  }
}

std::string Script::without_secrets(std::string message) const {
  // Shorter ones would be found everywhere.
  constexpr std::size_t min_size = 4;
  constexpr std::size_t telling_size = 16;
  constexpr std::string_view hidden = "<hidden>";
  for (const std::string& secret : secrets) {
    const std::string spelling = printable(secret);
    const std::string start = spelling.substr(0, telling_size);
    for (std::size_t at = 0; start.size() >= min_size && (at = message.find(start, at)) != std::string::npos;
         at += hidden.size()) {
      const auto shown =
          std::ranges::mismatch(spelling, std::string_view(message).substr(at)).in1 - spelling.begin();
      message.replace(at, static_cast<std::size_t>(shown), hidden);
    }
  }
  return message;
}

}  // namespace tidegate::script
