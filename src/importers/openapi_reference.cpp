#include "openapi_parts.hpp"
#include "tidegate/http/target.hpp"

namespace tidegate::importers {

namespace {

/// A token of a JSON Pointer, in which ~1 is a slash and ~0 a tilde.
std::string unescaped(std::string_view token) {
  std::string key(take_until(token, '~'));
  while (!token.empty()) {
    key += token.front() == '1' ? '/' : '~';
    token.remove_prefix(1);
    key += take_until(token, '~');
  }
  return key;
}

}  // namespace

const Value& resolve_reference(const Value& value, const Value& root) {
  constexpr int max_hops = 32;
  const Value* target = &value;
  for (int hops = 0; const Value& reference = (*target)["$ref"]; ++hops) {
    const std::string text = reference.text();
    if (!text.starts_with("#/"))
      throw Unsupported(reference.at,
                        fmt::format("{}, which is in another file; bundle them into one", text));
    Arena arena;
    target = &root;
    for (std::string_view pointer = http::percent_decode(std::string_view(text).substr(2), arena);
         !pointer.empty();) {
      const std::string key = unescaped(take_until(pointer, '/'));
      const std::size_t index = parse_number<std::size_t>(key).value_or(SIZE_MAX);
      target = target->kind == Value::Kind::list && index < target->children().size()
                   ? target->children()[index].get()
                   : &target->member(key);
    }
    if (!*target || hops == max_hops)
      throw Broken(reference.at,
                   *target
                       ? fmt::format("{} leads back to itself, or through over {} references", text, max_hops)
                       : text + " is not in the file");
  }
  return *target;
}

}  // namespace tidegate::importers
