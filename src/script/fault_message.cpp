#include "fault_message.hpp"

#include <array>

#include <re2/re2.h>

namespace tidegate::script {

namespace {

/// For the habits that people bring from other gateways.
std::string_view hint_for(std::string_view message) {
  static constexpr auto hints = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"(global 'os')", "; scripts have no os, but there is tidegate.now()"},
      {"(global 'io')", "; scripts have no io, so pass what they need in config"},
      {"(global 'ngx')", "; use request, response and tidegate"},
      {"(global 'kong')", "; use request, response and tidegate"},
      {"(global 'json')", "; it is tidegate.json"},
      {"(global 'shared')", "; it is tidegate.shared"},
      {"module \"cjson", "; for JSON, use tidegate.json"},
      {"got light userdata", "; that is json.null"},
      {"a userdata value", "; that is json.null"},
  });
  for (const auto& [sign, hint] : hints) {
    if (contains(message, sign)) return hint;
  }
  return {};
}

std::string error_message(lua_State* thread, int status) {
  constexpr std::size_t max_size = 512;
  if (status == LUA_YIELD) return "attempt to yield from outside a coroutine";
  if (lua_isstring(thread, -1) == 0)
    return fmt::format("raised a {} as an error; to refuse a request, return a reply",
                       luaL_typename(thread, -1));
  const std::string_view text = text_at(thread, -1).substr(0, max_size);
  return printable(text).append(hint_for(text));
}

}  // namespace

Fault describe_fault(lua_State* thread, int status, const Budget& budget, const Runner& runner) {
  Fault fault = budget.exceeded
                    ? *budget.exceeded
                    : Fault{FaultKind::error, runner.script->without_secrets(error_message(thread, status))};
  static const RE2 located(R"(^.{1,60}?:\d+: )", RE2::Latin1);
  if (RE2::PartialMatch(fault.message, located) || fault.message.starts_with(runner.name)) return fault;
  const std::string location = location_in(thread);
  fault.message.insert(0, location.empty() ? runner.name + ": " : location);
  return fault;
}

}  // namespace tidegate::script
