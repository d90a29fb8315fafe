#include "fields.hpp"

#include <string>

#include "tidegate/http/field_syntax.hpp"
#include "tidegate/http/server.hpp"

namespace tidegate::http1 {

namespace {

constexpr std::string_view line_end = "\r\n";

bool continues(std::string_view rest) {
  return rest.starts_with(' ') || rest.starts_with('\t');
}

/// Nothing if a control character comes before the end of the line.
[[gnu::always_inline]] inline std::optional<std::string_view> take_value(std::string_view& rest,
                                                                         std::size_t start = 0) {
  // From the start of the line, so that the CPU need not wait to know where the name ends.
  std::string_view value(rest.data(), http::field_value_length(rest));
  rest.remove_prefix(value.size());
  value.remove_prefix(start);
  if (!rest.starts_with(line_end)) return std::nullopt;
  rest.remove_prefix(line_end.size());
  return trim(value);
}

std::optional<std::string_view> unfold(std::string_view first, std::string_view& rest, Arena& arena) {
  std::string whole(first);
  while (continues(rest)) {
    const auto part = take_value(rest);
    if (!part) return std::nullopt;
    if (!part->empty()) whole.append(" ").append(*part);
  }
  return arena.keep(trim(whole));
}

}  // namespace

std::string_view parse_fields(std::string_view section, Folding folding, http::Headers& headers) {
  for (std::string_view rest = section; !rest.empty() && rest != line_end;) {
    const std::string_view name(rest.data(), http::token_length(rest));
    if (name.empty() || name.size() == rest.size() || rest[name.size()] != ':')
      return "a header does not begin with a name and a colon";
    std::optional<std::string_view> value = take_value(rest, name.size() + 1);
    if (value && continues(rest)) {
      if (folding == Folding::refuse) return "a header is folded over lines";
      value = unfold(*value, rest, headers.text);
    }
    if (!value) return "a header holds a control character";
    headers.add_borrowed(name, *value);
    if (headers.size() > http::max_header_count) return "too many headers";
  }
  return {};
}

}  // namespace tidegate::http1
