#include "tidegate/routing/solver.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "automaton.hpp"
#include "tidegate/http/target.hpp"

namespace tidegate::routing {

namespace {

using Kind = PathPattern::Kind;

template <class Condition, class Holds>
bool meets(const Solver::Demands<Condition>& demands, const Holds& holds) {
  return std::ranges::all_of(demands.wanted, holds) && std::ranges::none_of(demands.unwanted, holds);
}

/// Segments in which only what is reserved is escaped, and in capitals.
const Automaton& well_formed_paths() {
  static const Automaton paths =
      Automaton::of_regex(
          "/|(/([!\"$&-.0->@-~]|%(0[1-9A-F]|[189A-F][0-9A-F]|2[0-9A-CF]|3[A-F]|[46]0|5[B-E]|7[B-DF]))+)+/?")
          .value();
  return paths;
}

const Automaton& paths_with_dot_segments() {
  static const Automaton paths =
      Automaton::of_regex(R"(.*/\.(/.*)?|.*([/\\]|%2F|%5C)\.\.(([/\\;]|%2F|%5C|%3B).*)?)").value();
  return paths;
}

/// Those that are plain enough for a sample.
const Automaton& values_of(Solver::ValueOf kind) {
  static const std::array all = {Automaton::of_regex("([!-~]([ -~]*[!-~])?)?").value(),
                                 Automaton::of_regex("([!-:<-~]([ -:<-~]*[!-:<-~])?)?").value(),
                                 Automaton::of_regex("[ -~]*").value()};
  return all[static_cast<std::size_t>(kind)];
}

std::optional<Automaton> automaton_of_template(std::string_view path) {
  std::string expression;
  for (std::size_t start = 1; start <= path.size();) {
    const std::string_view segment = path.substr(start, path.find('/', start) - start);
    start += segment.size() + 1;
    expression += parameter_name(segment) ? "/[^/]+" : "/";
    for (const char c : parameter_name(segment) ? "" : segment)
      expression += is_alnum(c) ? std::string(1, c) : fmt::format("\\{}", c);
  }
  return Automaton::of_regex(expression);
}

bool is_normal(const std::string& path) {
  Arena arena;
  const auto normal = http::normalize_path(path, arena);
  return normal && normal->matched == path;
}

/// The first address after the range.
net::Ip after(const net::Cidr& range) {
  net::Ip ip = range.base;
  unsigned carry = range.bits == 0 ? 0 : 0x80U >> (range.bits - 1) % 8;
  for (int byte = (range.bits - 1) / 8; byte >= 0 && carry > 0; --byte) {
    carry += ip.bytes[byte];
    ip.bytes[byte] = static_cast<std::uint8_t>(carry);
    carry >>= 8;
  }
  return ip;
}

/// The automata of one search. A condition that has none is left out, which can only let more texts through:
/// "none" still holds, and what is found must be checked.
struct Question {
  void add(bool is_wanted, const Automaton* automaton) {
    if (automaton != nullptr) (is_wanted ? wanted : unwanted).push_back(automaton);
  }
  void add(bool is_wanted, std::optional<Automaton> automaton) {
    if (automaton) add(is_wanted, &owned.emplace_back(std::move(*automaton)));
  }

  std::vector<const Automaton*> wanted;
  std::vector<const Automaton*> unwanted;
  std::deque<Automaton> owned;
};

}  // namespace

struct Solver::Automata {
  const Automaton* of(const Pattern& pattern) {
    const auto [found, is_new] = by_pattern.try_emplace(&pattern);
    if (is_new) found->second = Automaton::of_regex(pattern.expression());
    return found->second ? &*found->second : nullptr;
  }

  /// One that spells out escapes matches more paths than its automaton does.
  const Automaton* of_path(const Pattern& pattern) {
    return pattern.spells_escapes() ? nullptr : of(pattern);
  }

  std::unordered_map<const Pattern*, std::optional<Automaton>> by_pattern;
};

Solver::Solver() : automata_(std::make_unique<Automata>()) {}
Solver::~Solver() = default;

PathOutline Solver::outline_of(const PathPattern& pattern) {
  std::string text(pattern.text);
  if (pattern.kind == Kind::regex) {
    if (const Automaton* automaton = automata_->of_path(*pattern.regex))
      return {leading_segments(*automaton), true};
    text = pattern.regex->path_stem();
    text.resize(text.starts_with('/') ? text.rfind('/') : 0);
  }
  PathOutline outline{{}, pattern.kind == Kind::regex || pattern.is_leading()};
  if (pattern.kind == Kind::start) {
    if (std::cmp_less(std::ranges::count(text, '/'), max_outline_depth))
      outline.next_start = text.substr(text.rfind('/') + 1);
    text.resize(text.rfind('/'));
  }
  if (outline.is_open && text == "/") return outline;
  for (std::size_t start = 1; start <= text.size() && outline.segments.size() < max_outline_depth;) {
    const std::string segment = text.substr(start, text.find('/', start) - start);
    start += segment.size() + 1;
    outline.segments.push_back(
        pattern.kind == Kind::parameters && parameter_name(segment) ? std::nullopt : std::optional(segment));
  }
  outline.is_open |= outline.segments.size() == max_outline_depth;
  return outline;
}

Found Solver::find_path(const Demands<PathPattern>& demands, std::string& path) {
  const auto fits = [&](const PathPattern& pattern) { return pattern.fits(path); };
  // Most often, the routes' own text settles it.
  for (const PathPattern& pattern : demands.wanted) {
    // The last segment of a start may go on, in a way that no pattern spells.
    const std::string settled = std::string(pattern.text) + (pattern.kind == Kind::start ? "{" : "");
    const auto covers = [&](const PathPattern& other) {
      return (other.kind == pattern.kind && other.text == pattern.text) ||
             (other.is_leading() &&
              (other.text == "/" || (pattern.kind != Kind::regex && other.fits(settled))));
    };
    if (std::ranges::any_of(demands.unwanted, covers)) return Found::no;
    if (pattern.kind != Kind::exact && !pattern.is_leading()) continue;
    path = pattern.text;
    if (meets(demands, fits) && (pattern.kind != Kind::start || is_normal(path))) return Found::yes;
    if (pattern.kind == Kind::exact) return Found::no;
  }

  Question question{{&well_formed_paths()}};
  const auto add = [&](bool is_wanted, const PathPattern& pattern) {
    if (pattern.kind == Kind::parameters) return question.add(is_wanted, automaton_of_template(pattern.text));
    if (pattern.kind != Kind::regex)
      return question.add(
          is_wanted,
          Automaton::of_text(pattern.text, pattern.kind == Kind::exact                          ? ""
                                           : pattern.text == "/" || pattern.kind == Kind::start ? ".*"
                                                                                                : "(/.*)?"));
    const Automaton* exact = automata_->of_path(*pattern.regex);
    question.add(is_wanted, exact);
    if (exact == nullptr && is_wanted)
      question.add(true, Automaton::of_text(pattern.regex->path_stem(), ".*"));
  };
  for (const PathPattern& pattern : demands.wanted) add(true, pattern);
  for (const PathPattern& pattern : demands.unwanted) add(false, pattern);
  ShortestText result = shortest_text(question.wanted, question.unwanted);
  if (result.text && !is_normal(*result.text)) {
    steps_ += result.steps;
    question.add(false, &paths_with_dot_segments());
    result = shortest_text(question.wanted, question.unwanted);
  }
  steps_ += result.steps;
  if (!result.text) return result.gave_up ? Found::too_hard : Found::no;
  path = *result.text;
  return is_normal(path) && meets(demands, fits) ? Found::yes : Found::too_hard;
}

Found Solver::find_value(const Demands<const ValueCondition*>& demands, ValueOf kind,
                         std::optional<std::string>& value) {
  const auto holds = [&](const ValueCondition* condition) { return condition->holds(value); };
  for (const ValueCondition* condition : demands.wanted) {
    if (!condition->exact && condition->present != false) continue;
    value = condition->exact;
    return meets(demands, holds) ? Found::yes : Found::no;
  }
  for (const std::optional<std::string>& plain : {std::optional<std::string>(), {"x"}}) {
    value = plain;
    if (meets(demands, holds)) return Found::yes;
  }
  if (std::ranges::any_of(demands.unwanted, [](const ValueCondition* each) { return each->present == true; }))
    return Found::no;

  Question question{{&values_of(kind)}};
  for (const bool is_wanted : {true, false}) {
    for (const ValueCondition* condition : is_wanted ? demands.wanted : demands.unwanted) {
      if (condition->regex) question.add(is_wanted, automata_->of(*condition->regex));
      if (condition->exact) question.add(is_wanted, Automaton::of_text(*condition->exact));
    }
  }
  ShortestText result = shortest_text(question.wanted, question.unwanted);
  const bool is_plain = result.text || result.gave_up;
  if (!is_plain) {
    // A client can send any bytes, and no regex matches those that are not UTF-8.
    steps_ += result.steps;
    value = "\xff";
    result = meets(demands, holds) ? ShortestText{value}
                                   : shortest_text(std::span(question.wanted).subspan(1), question.unwanted);
  }
  steps_ += result.steps;
  if (!result.text) return result.gave_up ? Found::too_hard : Found::no;
  value = result.text;
  return meets(demands, holds) && (is_plain || kind == ValueOf::query) ? Found::yes : Found::too_hard;
}

Found Solver::find_method(const Demands<std::span<const std::string>>& demands, std::string& method) {
  std::vector<std::string> candidates = {"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"};
  if (!demands.wanted.empty())
    candidates.insert(candidates.end(), demands.wanted.front().begin(), demands.wanted.front().end());
  // A config's methods are in capitals, so none of them is the second.
  candidates.insert(candidates.end(), {"PROPFIND", "other"});
  for (const std::string& candidate : candidates) {
    method = candidate;
    if (method != "CONNECT" && meets(demands, [&](std::span<const std::string> methods) {
          return std::ranges::find(methods, method) != methods.end();
        }))
      return Found::yes;
  }
  return Found::no;
}

Found Solver::find_client(const Demands<std::span<const net::Cidr>>& demands, net::Ip& client) {
  // The lowest address that will do starts a wanted range or a family, or follows an unwanted range.
  std::vector<net::Ip> candidates = {net::Ip::from("127.0.0.1").value(), net::Ip::from("192.0.2.1").value()};
  for (const auto& ranges : demands.wanted) {
    for (const net::Cidr& range : ranges)
      candidates.insert(candidates.end(), {after({range.base}), range.base});
  }
  for (const auto& ranges : demands.unwanted) {
    for (const net::Cidr& range : ranges) candidates.push_back(after(range));
  }
  for (const char* first : {"2001:db8::1", "0.0.0.0", "::", "::1:0:0:0"})
    candidates.push_back(net::Ip::from(first).value());
  for (const net::Ip& candidate : candidates) {
    client = candidate;
    if (meets(demands, [&](std::span<const net::Cidr> ranges) { return net::any_contains(ranges, client); }))
      return Found::yes;
  }
  return Found::no;
}

}  // namespace tidegate::routing
