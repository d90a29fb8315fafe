#include "yaml.hpp"

#include <algorithm>

#include "tidegate/base/json_writer.hpp"
#include "tidegate/base/text.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

constexpr std::size_t max_width = 110;

std::string with_variables_expandable(std::string_view text) {
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '$' && text.substr(i).starts_with("${")) escaped += '$';
    escaped += text[i];
  }
  return spell_variables(escaped, [](const Variable& variable) {
    return "${" + variable.environment_name() + (variable.fallback ? ":-" + *variable.fallback : "") + "}";
  });
}

/// Whether it can go without quotes, also between brackets, and is still text to any reader.
bool is_plain(std::string_view text) {
  const auto is_safe = [](char c) { return is_alnum(c) || contains("/._-:+=@ ()", {&c, 1}); };
  if (text.empty() || !(is_alnum(text.front()) || text.front() == '/' || text.front() == '_') ||
      !std::ranges::all_of(text, is_safe))
    return false;
  const std::string word = lowercase(text);
  return !contains(text, ": ") && !text.ends_with(':') && !text.ends_with(' ') &&
         !parse_number<double>(text) && word != "null" && word != "true" && word != "false";
}

bool fits_literal_block(std::string_view text) {
  return text.ends_with('\n') && !text.ends_with("\n\n") && !text.starts_with(' ') &&
         !text.starts_with('\n') &&
         std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); });
}

}  // namespace

std::string spelt(std::string_view text) {
  std::string whole = with_variables_expandable(text);
  if (is_plain(whole)) return whole;
  std::string quoted;
  if (printable(whole) != whole) {
    JsonWriter(quoted).value(whole);
    return quoted;
  }
  for (const char c : whole) quoted.append(c == '\'' ? 2 : 1, c);
  return "'" + quoted + "'";
}

Yaml::Yaml(const std::vector<std::string>& texts) {
  for (const std::string& text : texts) add(text);
}

Yaml Yaml::map(std::initializer_list<Entry> entries) {
  Yaml made;
  for (const auto& [key, value] : entries) made.append(key, value);
  return made;
}

Yaml Yaml::literal(std::string text) {
  Yaml made(std::move(text));
  made.kind_ = Kind::literal;
  return made;
}

const Yaml& Yaml::get(std::string_view key) const {
  static const Yaml none;
  const auto found = std::ranges::find(entries_, key, &Entry::first);
  return found != entries_.end() ? found->second : none;
}

void Yaml::set(std::string_view key, Yaml value) {
  const auto found = std::ranges::find(entries_, key, &Entry::first);
  if (found == entries_.end()) return append(std::string(key), std::move(value));
  if (value) {
    found->second = std::move(value);
    return;
  }
  entries_.erase(found);
  if (entries_.empty()) kind_ = Kind::empty;
}

void Yaml::set(std::string_view outer, std::string_view key, Yaml value) {
  const auto found = std::ranges::find(entries_, outer, &Entry::first);
  Yaml inner = found != entries_.end() ? std::move(found->second) : Yaml();
  inner.set(key, std::move(value));
  set(outer, std::move(inner));
}

void Yaml::append(std::string key, Yaml value) {
  if (!value) return;
  if (kind_ != Kind::map) *this = {};
  kind_ = Kind::map;
  entries_.emplace_back(std::move(key), std::move(value));
}

void Yaml::add(Yaml item) {
  if (!item) return;
  kind_ = Kind::list;
  entries_.emplace_back("", std::move(item));
}

void Yaml::add(std::string_view key, Yaml item) {
  const auto found = std::ranges::find(entries_, key, &Entry::first);
  Yaml old = found != entries_.end() ? std::move(found->second) : Yaml();
  Yaml list;
  if (old.is_list()) std::swap(list, old);
  list.add(std::move(old));
  list.add(std::move(item));
  set(key, std::move(list));
}

void Yaml::merge(const Yaml& other) {
  for (const auto& [key, value] : other.entries_) set(key, value);
}

std::string Yaml::flow() const {
  std::string out;
  write_flow(out);
  return out;
}

void Yaml::write_flow(std::string& out) const {
  if (entries_.empty()) {
    out += kind_ == Kind::text ? spelt(text_) : kind_ == Kind::empty ? "{}" : text_;
    return;
  }
  std::string_view separator = is_list() ? "[" : "{";
  for (const auto& [key, value] : entries_) {
    out += std::exchange(separator, ", ");
    if (!is_list()) out.append(spelt(key)).append(": ");
    value.write_flow(out);
  }
  out += is_list() ? ']' : '}';
}

void Yaml::write(std::string& out, std::string_view lead, std::size_t indent) const {
  const std::string line = flow();
  if (kind_ == Kind::text && fits_literal_block(text_)) {
    out.append(lead).append(" |\n");
    const std::string whole = with_variables_expandable(text_);
    for (std::string_view rest = whole; !rest.empty();) {
      const std::string_view each = take_until(rest, '\n');
      out.append(each.empty() ? 0 : indent, ' ').append(each).append("\n");
    }
  } else if (entries_.empty() || (lead.size() + line.size() < max_width && !contains(line, "\\n"))) {
    out.append(lead).append(" ").append(line).append("\n");
  } else if (lead.ends_with('-')) {
    write_entries(out, std::string(lead) + " ", indent);
  } else {
    out.append(lead).append("\n");
    write_entries(out, std::string(indent, ' '), indent);
  }
}

void Yaml::write_entries(std::string& out, std::string_view first_lead, std::size_t indent) const {
  const std::string margin(indent, ' ');
  for (const auto& [key, value] : entries_)
    value.write(out, std::string(std::exchange(first_lead, margin)) + (is_list() ? "-" : spelt(key) + ":"),
                indent + 2);
}

}  // namespace tidegate::importers
