#include <algorithm>
#include <optional>

#include "kong_match.hpp"
#include "tidegate/routing/pattern.hpp"
#include "variables.hpp"

namespace tidegate::importers {

using routing::Pattern;

namespace {

/// As `http.path ^= "/a"`.
struct Comparison {
  std::string field;
  std::string operation;
  std::string value;
};

/// Alternatives, each of comparisons that must all hold.
using Alternatives = std::vector<std::vector<Comparison>>;

/// Reads the language of Kong's expressions router, in which || binds tighter than &&.
class Parser {
 public:
  Parser(std::string_view text, Origin at) : rest_(text), at_(at) {}

  Alternatives parse() {
    Alternatives all = conjunction(0);
    if (!take("") || !rest_.empty()) fail("cannot be read");
    return all;
  }

 private:
  static constexpr std::size_t max_alternatives = 64;
  static constexpr int max_depth = 32;

  [[noreturn]] void fail(std::string_view why) const {
    throw Unsupported(at_, fmt::format("the expression {}", why));
  }

  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::string word(std::string_view marks) {
    take("");
    std::string taken(rest_.begin(), std::ranges::find_if(rest_, [&](char c) {
                        return !is_alnum(c) && !contains(marks, {&c, 1});
                      }));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  Alternatives conjunction(int depth) {
    Alternatives all = disjunction(depth);
    while (take("&&")) {
      Alternatives product;
      for (const std::vector<Comparison>& right : disjunction(depth)) {
        for (std::vector<Comparison> both : all) {
          both.insert(both.end(), right.begin(), right.end());
          product.push_back(std::move(both));
        }
      }
      all = std::move(product);
      if (all.size() > max_alternatives) fail("has too many alternatives");
    }
    return all;
  }

  Alternatives disjunction(int depth) {
    Alternatives all;
    do {
      for (std::vector<Comparison>& each : term(depth)) all.push_back(std::move(each));
      if (all.size() > max_alternatives) fail("has too many alternatives");
    } while (take("||"));
    return all;
  }

  Alternatives term(int depth) {
    const bool is_negated = take("!");
    if (depth > max_depth) fail("is nested too deep");
    const bool is_group = take("(");
    const Alternatives inner = is_group ? conjunction(depth + 1) : Alternatives{{comparison()}};
    if (is_group && !take(")")) fail("cannot be read");
    return is_negated ? Alternatives{{{"a negation", "!", ""}}} : inner;
  }

  Comparison comparison() {
    Comparison made{word("._()")};
    for (const std::string_view operation :
         {"==", "!=", "^=", "=^", "~", ">=", "<=", ">", "<", "not in", "in", "contains"}) {
      if (made.operation.empty() && take(operation)) made.operation = operation;
    }
    if (made.field.empty() || made.operation.empty()) fail("cannot be read");
    made.value = take("r#\"") ? string_up_to("\"#", false)
                 : take("\"") ? string_up_to("\"", true)
                              : word(".:/");
    return made;
  }

  std::string string_up_to(std::string_view end, bool has_escapes) {
    std::string text;
    for (; !rest_.starts_with(end); rest_.remove_prefix(1)) {
      if (has_escapes && (rest_.starts_with("\\\\") || rest_.starts_with("\\\""))) rest_.remove_prefix(1);
      if (rest_.empty()) fail("has a quote that is never closed");
      text += rest_.front();
    }
    rest_.remove_prefix(end.size());
    return text;
  }

  std::string_view rest_;
  Origin at_;
};

/// Nothing for an operation that is not on text.
std::optional<std::string> regex_of(const Comparison& comparison) {
  const std::string quoted = Pattern::quote(comparison.value);
  if (comparison.operation == "==") return quoted;
  if (comparison.operation == "^=") return quoted + ".*";
  if (comparison.operation == "=^") return ".*" + quoted;
  if (comparison.operation == "contains") return ".*" + quoted + ".*";
  return comparison.operation == "~" ? std::optional(unanchored(comparison.value)) : std::nullopt;
}

bool add_path(KongMatch& match, const Comparison& comparison) {
  const std::optional<std::string> regex = regex_of(comparison);
  if (!match.path.empty() || !regex) return false;
  match.is_regex = comparison.operation != "^=";
  match.path = !match.is_regex                                                    ? comparison.value
               : comparison.operation == "~" && comparison.value.starts_with('^') ? comparison.value
                                                                                  : *regex + "$";
  return true;
}

/// Returns false if it has no counterpart.
bool add_comparison(KongMatch& match, const Comparison& comparison, Origin at, Model& model) {
  const auto& [field, operation, value] = comparison;
  const auto set_once = [&](std::string_view key, const std::string& only) {
    if (match.conditions.get(key)) return false;
    match.conditions.set(key, std::vector{only});
    return true;
  };
  const auto set_named = [&](std::string_view key, const std::string& name) {
    const std::optional<std::string> regex = regex_of(comparison);
    if (!regex || match.conditions.get(key).get(name)) return false;
    match.conditions.set(key, name,
                         comparison.operation == "=="
                             ? Yaml::any_text(model.hide_if_credential(name, comparison.value, at))
                             : Yaml::map({{"regex", model.hide_regex_if_credential(name, *regex, at)}}));
    return true;
  };
  std::string name = field.substr(std::min(field.find('.', 5), field.size() - 1) + 1);
  if (field == "http.path") return add_path(match, comparison);
  if (field == "http.method") return operation == "==" && set_once("methods", value);
  if (field == "http.host")
    return (operation == "==" && set_once("hosts", value)) ||
           (operation == "=^" && value.starts_with('.') && set_once("hosts", "*" + value));
  if (field == "net.src.ip") return (operation == "==" || operation == "in") && set_once("clients", value);
  if (field == "net.protocol") return value.starts_with("http") && set_named("headers", "X-Forwarded-Proto");
  if (field.starts_with("http.queries.")) return set_named("query", name);
  std::ranges::replace(name, '_', '-');
  return field.starts_with("http.headers.") && set_named("headers", name);
}

}  // namespace

std::vector<KongMatch> kong_matches_of_expression(const Value& expression, KongMatch common, Model& model) {
  Alternatives alternatives(1);
  common.notes.attempt(Level::closed,
                       [&] { alternatives = Parser(expression.fixed(), expression.at).parse(); });
  std::vector<KongMatch> matches;
  for (const std::vector<Comparison>& comparisons : alternatives) {
    KongMatch& match = matches.emplace_back(common);
    for (const Comparison& comparison : comparisons) {
      if (!add_comparison(match, comparison, expression.at, model))
        match.notes.close(expression.at, fmt::format("in the expression, this use of {} has no counterpart",
                                                     comparison.field));
    }
  }
  return matches;
}

}  // namespace tidegate::importers
