#include "patterns.hpp"

#include <algorithm>

#include "tidegate/base/text.hpp"
#include "tidegate/routing/pattern.hpp"

namespace tidegate::importers {

using routing::Pattern;

namespace {

bool is_plain_parameter(std::string_view segment) {
  return segment.size() > 2 && segment.starts_with('{') &&
         segment.find_first_of("{}:*", 1) == segment.size() - 1 && segment.ends_with('}');
}

bool is_fixed(std::string_view segment) {
  return segment.find_first_of("*?{") == std::string_view::npos;
}

/// Past the brace that closes the one at the start.
std::size_t end_of_braces(std::string_view text) {
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if ((depth += text[i] == '{' ? 1 : text[i] == '}' ? -1 : 0) == 0) {
      return i + 1;
    }
  }
  return text.size();
}

/// Java tries a variable's regex on one segment, so it must not take a separator here. Its anchors go too.
std::string confined(std::string_view regex, char separator) {
  if (regex.starts_with('^')) regex.remove_prefix(1);
  if (ends_anchored(regex)) regex.remove_suffix(1);
  std::string out;
  for (bool in_class = false; !regex.empty();) {
    const std::string_view atom =
        regex.substr(0, regex.starts_with('\\') || (!in_class && regex.starts_with("[^")) ? 2 : 1);
    regex.remove_prefix(atom.size());
    const bool is_complement = atom == "\\S" || atom == "\\D" || atom == "\\W";
    if (in_class || (atom != "." && atom != "[^" && !is_complement)) {
      out += atom;
    } else if (atom == "[^") {
      out += fmt::format("[^\\{}{}", separator, regex.starts_with('-') ? "\\" : "");
    } else {
      out += fmt::format("[^{}{}]", is_complement ? lowercase(atom) : "", separator);
    }
    in_class = atom.starts_with('[') || (in_class && atom != "]");
  }
  return out;
}

std::string group(std::string_view name, std::string_view regex, std::vector<std::string>* parameters) {
  const std::string own = parameter_name_for(name);
  if (parameters == nullptr || std::ranges::count(*parameters, own) > 0) return fmt::format("(?:{})", regex);
  parameters->push_back(own);
  return fmt::format("(?<{}>{})", own, regex);
}

std::string regex_of(const std::vector<std::string_view>& segments, PathCondition::Dialect dialect,
                     std::vector<std::string>* parameters) {
  std::string regex;
  bool is_after_any_depth = false;
  for (const std::string_view& segment : segments) {
    const bool is_last = &segment == &segments.back();
    if (is_last && segment.starts_with("{*"))
      return regex + group(segment.substr(2, segment.size() - 3), "(?:/.*)?", parameters);
    if (is_last && segment == "**") return regex + "(?:/.*)?";
    is_after_any_depth |= segment == "**";
    // No segment is empty, but for the last.
    regex += segment == "**" ? "(?:/[^/]+)*"
             : segment == "*" && (!is_last || is_after_any_depth)
                 ? "/[^/]+"
                 : "/" + regex_of_segment(segment, '/', parameters);
  }
  const bool allows_final_slash = is_after_any_depth || dialect == PathCondition::Dialect::spring;
  return regex + (allows_final_slash && !segments.back().empty() ? "/?" : "");
}

}  // namespace

PathCondition PathCondition::of(std::string_view pattern, Dialect dialect) {
  std::vector<std::string_view> segments = split_outside_braces(pattern.substr(1), '/');
  segments.erase(std::remove(segments.begin(), segments.end() - 1, ""), segments.end() - 1);
  PathCondition condition;
  condition.regex = regex_of(segments, dialect, &condition.parameters);

  condition.captures_rest = segments.back().starts_with("{*");
  const bool is_open = segments.back() == "**";
  std::string path;
  bool is_simple = true;
  for (auto segment = segments.begin(); segment != segments.end() - (is_open ? 1 : 0); ++segment) {
    const bool is_parameter = !is_open && is_plain_parameter(*segment);
    is_simple &= is_parameter || is_fixed(*segment);
    path += is_parameter ? "/{" + parameter_name_for(segment->substr(1, segment->size() - 2)) + "}"
                         : "/" + std::string(*segment);
  }
  if (!is_simple) {
    condition.match.set("regex", condition.regex);
  } else if (is_open) {
    condition.prefix = path;
    condition.match.set("prefix", path);
  } else {
    condition.match.set("path", dialect == Dialect::spring && !path.ends_with('/')
                                    ? Yaml(std::vector{path, path + "/"})
                                    : Yaml(path));
  }
  return condition;
}

std::string regex_for_every_spelling(std::string_view pattern) {
  const std::string slash = "(?:;[^/]*|/|%2F)+";
  std::string regex;
  bool takes_final_slash = pattern.ends_with('/');
  for (const std::string_view segment : split_outside_braces(pattern, '/')) {
    takes_final_slash |= segment == "**";
    if (segment.empty()) continue;
    regex += segment == "**" ? "(?:" + slash + ".*)?" : slash;
    if (segment == "**") continue;
    if (!is_fixed(segment)) regex += regex_of_segment(segment, '/', nullptr);
    for (const char c : is_fixed(segment) ? segment : "")
      regex += contains("!$&'()+,:=@", {&c, 1}) ? fmt::format("(?:[{}]|%{:02X})", c, int{c})
                                                : Pattern::quote({&c, 1});
  }
  return pattern.ends_with("**") ? regex : regex + (takes_final_slash ? "(?:" + slash + ")?" : "(?:;[^/]*)?");
}

std::string regex_of_segment(std::string_view segment, char separator, std::vector<std::string>* parameters) {
  const std::string any = fmt::format("[^{}]", separator);
  const bool is_whole_parameter = is_plain_parameter(segment);
  std::string regex;
  while (!segment.empty()) {
    const std::size_t size = segment.starts_with('{') ? end_of_braces(segment) : 1;
    const std::string_view part = segment.substr(0, size);
    segment.remove_prefix(size);
    if (size > 2 && part.ends_with('}')) {
      std::string_view inner = part.substr(1, size - 2);
      const std::string_view name = take_until(inner, ':');
      regex +=
          group(name, inner.empty() ? any + (is_whole_parameter ? "+" : "*") : confined(inner, separator),
                parameters);
    } else {
      regex += part == "*" ? any + "*" : part == "?" ? any : Pattern::quote(part);
    }
  }
  return regex;
}

std::vector<std::string_view> split_outside_braces(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); i += text[i] == '{' ? end_of_braces(text.substr(i)) : 1) {
    if (text[i] != separator) continue;
    parts.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  parts.push_back(text.substr(start));
  return parts;
}

std::string parameter_name_for(std::string_view name) {
  std::string own(name);
  std::ranges::replace_if(
      own, [](char c) { return !is_alnum(c); }, '_');
  // These placeholders would win over it.
  return own == "route" || own == "consumer" || own == "client_ip" || own == "request_id" ? own + "_" : own;
}

std::string fixed_start(std::string_view pattern) {
  if (pattern.starts_with('^')) pattern.remove_prefix(1);
  if (!pattern.starts_with('/') || has_outer_alternatives(pattern)) return "/";
  std::size_t end = 1;
  while (end < pattern.size() && (is_alnum(pattern[end]) || contains("/_-", pattern.substr(end, 1)))) ++end;
  // The last character may be optional, or a slash before what is.
  if (end > 1 && end < pattern.size() && contains("*?{", pattern.substr(end, 1))) --end;
  return std::string(pattern.substr(0, end));
}

std::vector<std::string_view> outer_alternatives(std::string_view regex) {
  std::vector<std::string_view> parts;
  std::size_t start = 0;
  int depth = 0;
  bool in_class = false;
  for (std::size_t i = 0; i < regex.size(); i += regex[i] == '\\' ? 2 : 1) {
    in_class = regex[i] == '[' || (in_class && regex[i] != ']');
    if (in_class) continue;
    depth += regex[i] == '(' ? 1 : regex[i] == ')' ? -1 : 0;
    if (regex[i] != '|' || depth > 0) continue;
    parts.push_back(regex.substr(start, i - start));
    start = i + 1;
  }
  parts.push_back(regex.substr(start));
  return parts;
}

}  // namespace tidegate::importers
