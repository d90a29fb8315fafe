#include <algorithm>
#include <charconv>

#include <boost/locale/encoding_utf.hpp>

#include "documents.hpp"

namespace tidegate::importers {

using config::Node;

namespace {

constexpr std::string_view blanks = " \t\f";

std::string_view without_indent(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(blanks), text.size()));
}

/// Reads a file's lines, and joins one that ends in a backslash to the next.
class Lines {
 public:
  Lines(std::string_view text, std::uint32_t file) : rest_(text), at_{file, 0} {}

  bool at_end() const { return rest_.empty(); }
  Origin at() const { return at_; }

  std::string_view next() {
    std::string_view line = take_until(rest_, '\n');
    ++at_.line;
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (contains(line, "\r"))
      throw Broken(at_, "a line ends with a carriage return alone; save the file with LF or CRLF line ends");
    return without_indent(line);
  }

  std::string continued(std::string_view first) {
    std::string whole;
    for (std::string_view line = first;; line = next()) {
      for (std::string_view rest = line; !rest.empty(); rest.remove_prefix(utf8_sequence_length(rest))) {
        if (utf8_sequence_length(rest) == 0 || rest.front() == '\0')
          throw Broken(at_, "the file is not UTF-8 text; save it as UTF-8");
      }
      whole += line;
      if ((line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 0) return whole;
      whole.pop_back();
    }
  }

 private:
  std::string_view rest_;
  Origin at_;
};

/// Takes text up to the first of `ends` that is not escaped.
std::string take_unescaped(std::string_view& rest, std::string_view ends, Origin at) {
  std::string text;
  while (!rest.empty() && !contains(ends, rest.substr(0, 1))) {
    std::u16string units;
    for (; rest.starts_with("\\u"); rest.remove_prefix(6)) {
      std::uint16_t unit = 0;
      const std::string_view digits = rest.substr(2, 4);
      if (std::from_chars(digits.begin(), digits.end(), unit, 16).ptr - digits.begin() != 4)
        throw Broken(at, "\\u takes four hexadecimal digits");
      units += static_cast<char16_t>(unit);
    }
    text += boost::locale::conv::utf_to_utf<char>(units);
    if (!units.empty()) continue;
    const bool is_escape = rest.starts_with('\\') && rest.size() > 1;
    const char c = rest[is_escape ? 1 : 0];
    const std::size_t special = is_escape ? std::string_view("tnrf").find(c) : std::string_view::npos;
    text += special != std::string_view::npos ? "\t\n\r\f"[special] : c;
    rest.remove_prefix(is_escape ? 2 : 1);
  }
  return text;
}

}  // namespace

std::vector<Document> read_properties(std::string_view text, std::uint32_t file) {
  std::vector<Document> documents;
  std::shared_ptr<Node> map;
  for (Lines lines(text, file); !lines.at_end();) {
    const std::string_view first = lines.next();
    const Origin at = lines.at();
    if (trim(first) == "#---" || trim(first) == "!---") map.reset();
    if (first.empty() || first.starts_with('#') || first.starts_with('!')) continue;
    if (first.starts_with("<<<<<<< ")) throw Broken(at, "a merge conflict's marker; resolve the conflict");

    const std::string line = lines.continued(first);
    std::string_view rest = line;
    std::string key = take_unescaped(rest, "=: \t\f", at);
    rest = without_indent(rest);
    if (rest.starts_with('=') || rest.starts_with(':')) rest = without_indent(rest.substr(1));
    if (!map) documents.push_back(map = std::make_shared<Node>(Node{Node::Kind::map, at}));
    map->entries.push_back({std::move(key), at,
                            std::make_shared<Node>(Node{Node::Kind::scalar, at,
                                                        std::string(trim(take_unescaped(rest, "", at)))})});
  }
  return documents;
}

}  // namespace tidegate::importers
