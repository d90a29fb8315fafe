#include "kubernetes_reply.hpp"

#include <algorithm>

#include "tidegate/base/json_reader.hpp"

namespace tidegate::discovery {

namespace json = boost::json;

namespace {

/// Custom objects may nest without bound, and one that the parser refuses would hide all others.
std::string without_deep_values(std::string_view text) {
  constexpr int max_depth = 28;
  std::string kept;
  int depth = 0;
  bool is_in_text = false;
  bool is_escaped = false;
  for (const char c : text) {
    if (!is_in_text && (c == '{' || c == '[') && ++depth == max_depth + 1) kept += "\"(nested too deeply)\"";
    if (depth <= max_depth) kept += c;
    if (!is_in_text && (c == '}' || c == ']')) --depth;
    if (c == '"' && !is_escaped) is_in_text = !is_in_text;
    is_escaped = c == '\\' && !is_escaped;
  }
  return kept;
}

}  // namespace

json::value parse_objects(std::string_view text) {
  json::value parsed = parse_json(text);
  return parsed.is_null() ? parse_json(without_deep_values(text)) : std::move(parsed);
}

std::string_view version_of(const json::value& object) {
  return text_at(object, {"metadata", "resourceVersion"});
}

ObjectPage::ObjectPage(std::string_view text, const Collection& collection) {
  const json::value page = parse_objects(text);
  const auto is_object = [](const json::value& item) { return !version_of(item).empty(); };
  const auto items = items_at(page, {"items"});
  if (!value_at(page, {"items"}).is_array() || !is_object(page) ||
      (!items.empty() && std::ranges::none_of(items, is_object)))
    throw std::runtime_error("the reply is no list of objects");
  for (const json::value& item : items) objects.push_back(collection.reduce ? collection.reduce(item) : item);
  version = version_of(page);
  next = text_at(page, {"metadata", "continue"});
}

WatchEvent::WatchEvent(std::string_view line) {
  json::value event = parse_objects(line);
  const json::value& content = value_at(event, {"object"});
  const std::string_view name = text_at(event, {"type"});
  if (name == "ERROR") {
    const auto code = static_cast<int>(integer_at(content, {"code"}).value_or(0));
    if (code != gone) throw Refusal(code, text_at(content, {"message"}));
    return;
  }
  if (version_of(content).empty() ||
      (name != "ADDED" && name != "MODIFIED" && name != "DELETED" && name != "BOOKMARK"))
    throw std::runtime_error("the watch sent something that is no event");
  type = name == "DELETED" ? Type::deleted : Type::changed;
  if (name == "BOOKMARK") type = Type::bookmark;
  object = std::move(event.at("object"));
}

}  // namespace tidegate::discovery
