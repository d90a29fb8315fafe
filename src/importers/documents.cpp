#include "documents.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include <fmt/format.h>

#include "variables.hpp"

namespace tidegate::importers {

namespace {

// YAML's parser lets no invalid UTF-8 through, so a variable passes it between two private characters.
constexpr std::string_view private_start = "\uE000";
constexpr std::string_view private_end = "\uE001";

bool is_word(std::string_view text, std::string_view marks) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return is_alnum(c) || contains(marks, {&c, 1});
  });
}

/// Replaces each part that starts with `start`, if `replace` takes it from the rest and gives its
/// replacement.
std::string replace_parts(std::string_view text, std::string_view start, const auto& replace) {
  std::string out;
  for (std::size_t at = 0; (at = text.find(start)) != std::string_view::npos;) {
    out += text.substr(0, at);
    text.remove_prefix(at + start.size());
    // No part is longer, and looking further would take quadratic time.
    const std::string_view ahead = text.substr(0, 256);
    std::string_view rest = ahead;
    const std::optional<std::string> replacement = replace(rest, std::string_view(out));
    out += replacement ? std::string_view(*replacement) : start;
    if (replacement) text.remove_prefix(ahead.size() - rest.size());
  }
  return out.append(text);
}

/// decK fills in `${{ env "NAME" }}` before it parses a file.
std::string with_deck_variables(std::string_view text) {
  return replace_parts(
      text, "${{", [](std::string_view& rest, std::string_view /*before*/) -> std::optional<std::string> {
        const std::size_t end = rest.find("}}");
        std::string_view call = rest.substr(0, end);
        if (end == std::string_view::npos || contains(call, "\n") ||
            !trim(take_until(call, '"')).starts_with("env"))
          return std::nullopt;
        std::string_view name = take_until(call, '"');
        if (name.ends_with('\\')) name.remove_suffix(1);
        rest.remove_prefix(end + 2);
        return is_word(name, "_") ? std::optional(fmt::format("{}{}{}", private_start, name, private_end))
                                  : std::nullopt;
      });
}

/// Maven fills in `@name@`, with which no YAML value may start.
std::string with_maven_tokens_quoted(std::string_view text) {
  return replace_parts(
      text, "@", [](std::string_view& rest, std::string_view before) -> std::optional<std::string> {
        const std::string_view name = take_until(rest, '@');
        const std::string_view lead =
            trim(before.substr(before.size() - std::min<std::size_t>(before.size(), 8)));
        const std::string_view tail = trim(rest.substr(0, rest.find_first_of("\r\n#")));
        const bool is_value =
            before.ends_with(' ') && (lead.ends_with(':') || lead.ends_with('-')) && tail.empty();
        return is_value && is_word(name, "._-") ? std::optional(fmt::format("'@{}@'", name)) : std::nullopt;
      });
}

/// JSON is YAML, but for tabs and for characters that are escaped as two halves.
std::string json_as_yaml(std::string text) {
  std::ranges::replace(text, '\t', ' ');
  return replace_parts(text, "\\",
                       [](std::string_view& rest, std::string_view /*before*/) -> std::optional<std::string> {
                         const auto half_at = [&](std::size_t start) {
                           unsigned half = 0;
                           if (rest.size() >= start + 5 && rest[start] == 'u')
                             std::from_chars(&rest[start + 1], &rest[start + 1] + 4, half, 16);
                           return half;
                         };
                         if (rest.starts_with('\\')) {
                           rest.remove_prefix(1);
                           return R"(\\)";
                         }
                         const unsigned high = half_at(0) - 0xD800;
                         const unsigned low = half_at(6) - 0xDC00;
                         if (high >= 0x400 || low >= 0x400) return std::nullopt;
                         rest.remove_prefix(11);
                         return fmt::format("\\U{:08X}", 0x10000 + (high << 10) + low);
                       });
}

std::vector<Document> read_yaml(std::string_view text, std::uint32_t file, config::TreeSize& total) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  const bool is_json = first != std::string_view::npos && text[first] == '{';
  const std::string yaml =
      is_json ? json_as_yaml(with_deck_variables(text)) : with_maven_tokens_quoted(with_deck_variables(text));
  std::vector<config::Problem> errors;
  std::vector<Document> documents = config::parse_foreign_yaml(yaml, file, total, errors);
  if (!errors.empty())
    throw Broken({file, errors.front().at.line, errors.front().at.column}, errors.front().message);
  return documents;
}

void fill(Value& value, const config::Node& node) {
  value.kind = node.kind;
  value.scalar =
      replace_parts(node.text, private_start,
                    [](std::string_view& rest, std::string_view /*before*/) -> std::optional<std::string> {
                      const std::size_t end = rest.find(private_end);
                      const std::string name(rest.substr(0, end));
                      if (end == std::string_view::npos || !is_word(name, "_")) return std::nullopt;
                      rest.remove_prefix(end + private_end.size());
                      return Variable{name}.marked();
                    });
  for (const auto& item : node.items) fill(value.add_item(item->at), *item);
  for (const config::Node::Entry& entry : node.entries)
    fill(value.add_member(entry.key, entry.at), *entry.value);
}

}  // namespace

std::vector<Document> read_documents(std::span<const File> files) {
  std::vector<Document> all;
  config::TreeSize total;
  for (std::uint32_t file = 0; file < files.size(); ++file) {
    const std::string_view text = without_bom(files[file].text);
    for (Document& document : lowercase(files[file].name).ends_with(".properties")
                                  ? read_properties(text, file)
                                  : read_yaml(text, file, total)) {
      if (document->kind != config::Node::Kind::map)
        throw Broken(document->at,
                     "this is no map of keys and values; a properties file's name must end in .properties");
      all.push_back(std::move(document));
    }
  }
  return all;
}

std::unique_ptr<Value> value_of(const Document& document) {
  auto value = std::make_unique<Value>(document->at, false);
  fill(*value, *document);
  return value;
}

}  // namespace tidegate::importers
