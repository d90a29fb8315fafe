#include "hints.hpp"

#include <fmt/format.h>

#include "tidegate/base/text.hpp"

namespace tidegate::config {

namespace {

constexpr auto npos = std::string_view::npos;

/// Reads lines just well enough to tell quoted text, comments, brackets and block text apart.
class LineScanner {
 public:
  explicit LineScanner(std::string_view text) : rest_(text) {}

  bool next() {
    if (rest_.empty()) return false;
    line = take_until(rest_, '\n');
    ++number;
    slip.reset();
    hard_space.reset();
    const std::size_t indent = line.find_first_not_of(' ');
    in_block_text =
        block_indent_ != npos && (indent == npos || indent > block_indent_ || line[indent] == '\r');
    if (!in_block_text) scan(indent);
    return true;
  }

  std::string_view line;
  int number = 0;
  bool in_block_text = false;
  int open_brackets = 0;
  std::optional<Problem> slip;
  bool open_quote = false;
  /// Where a non-breaking space follows a colon, outside quotes.
  std::optional<std::size_t> hard_space;

 private:
  void note(std::size_t at, std::string message) {
    if (!slip) slip = Problem{{.line = number, .column = static_cast<int>(at) + 1}, std::move(message)};
  }

  std::string_view word_at(std::size_t at) const {
    // Looking further from each character would take quadratic time.
    const std::string_view ahead = line.substr(at, 128);
    return ahead.substr(0, ahead.find_first_of(" ,\r"));
  }

  std::size_t closing_quote(std::size_t open) const {
    for (std::size_t i = open + 1; i < line.size(); ++i) {
      const bool escape = line[open] == '"' ? line[i] == '\\' : line.substr(i, 2) == "''";
      if (escape) {
        ++i;
      } else if (line[i] == line[open]) {
        return i;
      }
    }
    return npos;
  }

  void scan(std::size_t indent) {
    block_indent_ = npos;
    open_quote = false;
    bool at_value_start = true;
    for (std::size_t i = indent; i < line.size(); ++i) {
      const char c = line[i];
      const bool space_follows = i + 1 == line.size() || line[i + 1] == ' ' || line[i + 1] == '\r';
      if (c == ' ') continue;
      if (c == '#' && (i == 0 || line[i - 1] == ' ')) return;
      if (at_value_start && (c == '"' || c == '\'')) {
        const std::size_t close = closing_quote(i);
        open_quote = close == npos;
        if (open_quote) return note(i, "this quote is never closed");
        i = close;
      } else if (at_value_start && (c == '|' || c == '>')) {
        block_indent_ = indent;
        return;
      } else {
        check(i, at_value_start);
        if ((c == '[' || c == '{') && (at_value_start || open_brackets > 0)) ++open_brackets;
        if ((c == ']' || c == '}') && open_brackets > 0) --open_brackets;
      }
      at_value_start = (space_follows && (c == ':' || (c == '-' && at_value_start))) ||
                       (open_brackets > 0 && contains("[{,", {&c, 1}));
    }
  }

  void check(std::size_t at, bool at_value_start) {
    if (line.substr(at).starts_with(":\u00a0") && !hard_space) hard_space = at + 1;
    if (slip || !contains("*[${?", line.substr(at, 1))) return;
    const std::string_view word = word_at(at);
    if (at_value_start && word.starts_with('*') && (word.size() == 1 || !is_alnum(word[1]))) {
      note(at, "YAML reads a leading * as an alias; put the value in quotes, as in \"*.example.com\"");
    } else if (at_value_start && word.starts_with('[') && contains(word, "]:") &&
               !contains(word.substr(1), "[")) {
      note(at, "YAML reads a leading [ as a list; put an IPv6 address in quotes, as in \"[::1]:80\"");
    } else if (open_brackets > 0 && word.starts_with('?')) {
      note(at, "inside [] or {}, a value with ? needs quotes around it");
    } else if (open_brackets > 0 && word.starts_with("${")) {
      note(at, "inside [] or {}, a value with ${NAME} needs quotes around it");
    } else if (word.starts_with('{') &&
               (at_value_start ? contains(word, "}") && !word.starts_with("{}") && !contains(word, ":")
                               : open_brackets > 0)) {
      note(at, "YAML reads these braces as a map; put a value with {name} in quotes");
    }
  }

  std::string_view rest_;
  std::size_t block_indent_ = npos;
};

}  // namespace

std::optional<Problem> find_bad_character(std::string_view text) {
  for (LineScanner scanner(text); scanner.next();) {
    const std::string_view line = scanner.line;
    const auto at = [&](std::size_t column) {
      return Position{.line = scanner.number, .column = static_cast<int>(column) + 1};
    };
    const std::size_t indent = line.find_first_not_of(' ');
    const std::size_t content = line.find_first_not_of(" \t\r");
    const bool comment = content != npos && line[content] == '#';
    for (std::size_t i = 0, length = 0; i < line.size() && !comment; i += length) {
      length = utf8_sequence_length(line.substr(i));
      if (length == 0 || line[i] == '\0')
        return Problem{at(i), "the file is not UTF-8 text; save it as UTF-8"};
    }
    if (const std::size_t cr = line.find('\r'); cr != npos && line.find_first_not_of("\r \t", cr) != npos)
      return Problem{at(cr),
                     "a line ends with a carriage return alone; save the file with LF or CRLF line ends"};
    if (scanner.in_block_text || content == npos || comment) continue;
    if (line.starts_with("```"))
      return Problem{at(0), "a Markdown code fence; remove the lines that start with ```"};
    if (line.starts_with("<<<<<<< "))
      return Problem{at(0), "a merge conflict's marker; resolve the conflict"};
    if (scanner.hard_space)
      return Problem{at(*scanner.hard_space),
                     "a non-breaking space after the colon; replace it with a plain space"};
    if (line[indent] == '\t' && scanner.open_brackets == 0)
      return Problem{at(indent), "a tab in the indentation; YAML indents with spaces only"};
    if (line.substr(indent).starts_with("\u00a0"))
      return Problem{at(indent), "a non-breaking space in the indentation; replace it with a plain space"};
  }
  return std::nullopt;
}

Problem explain_syntax_error(std::string_view text, Problem error) {
  std::optional<Problem> open_quote;
  for (LineScanner scanner(text); scanner.next() && scanner.number <= error.at.line;) {
    if (!scanner.in_block_text && trim(scanner.line).starts_with("// "))
      return {{.line = scanner.number, .column = 1}, "a // comment; JSON has none, and YAML's start with #"};
    if (scanner.open_quote && !open_quote) open_quote = scanner.slip;
    if (scanner.slip && scanner.number == error.at.line && !open_quote) return *scanner.slip;
  }
  return open_quote ? *open_quote : std::move(error);
}

}  // namespace tidegate::config
