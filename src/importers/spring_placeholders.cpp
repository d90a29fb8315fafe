#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "spring_properties.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

/// The brace that closes the placeholder at the start.
std::size_t end_of_placeholder(std::string_view text) {
  int depth = 0;
  for (std::size_t i = 1; i < text.size(); ++i) {
    if ((depth += text[i] == '{' ? 1 : text[i] == '}' ? -1 : 0) == 0) return i;
  }
  return std::string_view::npos;
}

/// Such a placeholder stays a variable, whatever the files say of it.
bool names_secret(std::string_view name) {
  const std::string key = relaxed(name);
  return std::ranges::any_of(std::array{"secret", "password", "token", "apikey", "api.key", "secretkey"},
                             [&](const char* word) { return key.ends_with(word); });
}

class Resolver {
 public:
  explicit Resolver(const Value& root) : root_(root) {}

  void visit(Value& value) {
    if (contains(value.scalar, "${")) {
      open_ = {&value};
      filled_.emplace_back(&value, fill(value.scalar, 0));
    }
    for (const auto& child : value.children()) visit(*child);
  }

  void store() {
    for (auto& [value, text] : filled_) value->scalar = std::move(text);
  }

 private:
  static constexpr int max_depth = 32;

  std::string fill(std::string_view text, int depth) {
    // Each placeholder may hold two of the next.
    if ((work_ += 16 + text.size()) > config::max_expanded_text / 2 || depth > max_depth)
      throw Broken(open_.front()->at, "the placeholders expand too far");
    std::string out;
    for (std::size_t start = 0; (start = text.find("${")) != std::string_view::npos;) {
      const std::size_t size = end_of_placeholder(text.substr(start));
      if (size == std::string_view::npos) break;
      const bool is_escaped = start > 0 && text[start - 1] == '\\';
      out += text.substr(0, start - (is_escaped ? 1 : 0));
      out += is_escaped ? std::string(text.substr(start, size + 1))
                        : value_of(text.substr(start + 2, size - 2), depth + 1);
      text.remove_prefix(start + size + 1);
    }
    return out.append(text);
  }

  std::string value_of(std::string_view placeholder, int depth) {
    const std::size_t colon = std::min(placeholder.find(':'), placeholder.size());
    const std::string name(trim(placeholder.substr(0, colon)));
    if (names_secret(name)) return Variable{name}.marked();
    // Only a name in lower case finds a key that is spelt otherwise.
    if (const Value& found = root_[name]; (found.kind == Value::Kind::scalar || !found.scalar.empty()) &&
                                          std::ranges::count(open_, &found) == 0 &&
                                          (name == lowercase(name) || name.ends_with(found.name))) {
      open_.push_back(&found);
      std::string text = fill(found.scalar, depth);
      open_.pop_back();
      return text;
    }
    Variable variable{name};
    if (colon < placeholder.size()) variable.fallback = fill(placeholder.substr(colon + 1), depth);
    // A list is cut at its commas now, so its length cannot be left to a variable.
    return variable.fallback && contains(*variable.fallback, ",") ? *variable.fallback : variable.marked();
  }

  const Value& root_;
  std::vector<const Value*> open_;
  std::vector<std::pair<Value*, std::string>> filled_;
  std::size_t work_ = 0;
};

}  // namespace

void fill_placeholders(Value& root) {
  Resolver resolver(root);
  resolver.visit(root);
  resolver.store();
}

}  // namespace tidegate::importers
