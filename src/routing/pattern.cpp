#include "tidegate/routing/pattern.hpp"

#include <algorithm>

#include <re2/re2.h>
#include <re2/set.h>

#include "regex_syntax.hpp"
#include "tidegate/config/reader.hpp"
#include "tidegate/http/target.hpp"

namespace tidegate::routing {

namespace {

/// In newer versions it is Abseil's view, which does not convert from the standard one.
re2::StringPiece piece_of(std::string_view text) {
  return {text.data(), text.size()};
}

std::vector<std::string_view> views_of(const std::vector<re2::StringPiece>& pieces) {
  std::vector<std::string_view> views;
  views.reserve(pieces.size());
  for (const re2::StringPiece& piece : pieces) views.emplace_back(piece.data(), piece.size());
  return views;
}

/// Debian 12's RE2 knows a named group only as (?P<name>...).
std::string with_python_groups(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const bool opens_group =
        text.starts_with("(?<") && !text.starts_with("(?<=") && !text.starts_with("(?<!");
    const std::size_t size = opens_group ? 3 : atom_length(text);
    out += opens_group ? "(?P<" : text.substr(0, size);
    text.remove_prefix(size);
  }
  return out;
}

}  // namespace

void Pattern::Format::read(const config::Node& node, config::Reader& reader, Pattern& pattern) {
  pattern = parse(trim(reader.text(node)), reader.document_at(node.at).is_confined);
}

Pattern Pattern::parse(std::string_view text, bool is_tenants) {
  constexpr std::int64_t max_tenant_memory = 128 * 1024;
  RE2::Options options(RE2::Quiet);
  if (is_tenants) options.set_max_mem(max_tenant_memory);
  Pattern pattern;
  pattern.text_ = text;
  pattern.expression_ = std::make_shared<RE2>(with_python_groups(text), options);
  if (!pattern.expression_->ok())
    throw config::Invalid("is not a valid RE2 expression: " + pattern.expression_->error());
  pattern.spells_space_ = contains(text, " ");
  pattern.spells_non_ascii_ =
      contains(text, "\\x{") || std::ranges::any_of(text, [](char c) { return (c & 0x80) != 0; });
  return pattern;
}

const std::string& Pattern::expression() const {
  return expression_->pattern();
}

bool Pattern::matches(std::string_view subject) const {
  return RE2::FullMatch(piece_of(subject), *expression_);
}

struct Pattern::Unescaped {
  std::string text;
  /// Where each byte, and the end, stand in the path.
  std::vector<std::size_t> offsets;
};

Pattern::Unescaped Pattern::unescape(std::string_view path) const {
  Unescaped plain;
  for (std::size_t i = 0; i < path.size();) {
    const int byte = http::escaped_byte(path.substr(i));
    const bool is_spelt = (byte >= 0x80 && spells_non_ascii_) || (byte == ' ' && spells_space_);
    plain.offsets.push_back(i);
    plain.text += is_spelt ? static_cast<char>(byte) : path[i];
    i += is_spelt ? 3 : 1;
  }
  plain.offsets.push_back(path.size());
  return plain;
}

bool Pattern::matches_path(std::string_view path) const {
  return matches(path) || (spells_escapes() && contains(path, "%") && matches(unescape(path).text));
}

std::string Pattern::path_stem() const {
  constexpr int max_length = 256;
  std::string least;
  std::string greatest;
  if (!expression_->PossibleMatchRange(&least, &greatest, max_length)) return {};
  least.erase(std::ranges::mismatch(least, greatest).in1, least.end());
  return http::escape_path(least);
}

std::size_t Pattern::group_count() const {
  return static_cast<std::size_t>(expression_->NumberOfCapturingGroups());
}

std::vector<std::string> Pattern::group_names() const {
  std::vector<std::string> names;
  for (const auto& group : expression_->NamedCapturingGroups()) names.push_back(group.first);
  return names;
}

std::size_t Pattern::group_index(std::string_view name) const {
  for (const auto& [known, index] : expression_->NamedCapturingGroups()) {
    if (known == name) return static_cast<std::size_t>(index);
  }
  const std::size_t number = parse_number<std::size_t>(name).value_or(0);
  return number <= group_count() ? number : 0;
}

std::vector<std::string_view> Pattern::groups_in(std::string_view path, Extent extent) const {
  std::vector<re2::StringPiece> pieces(group_count() + 1);
  const auto match = [&](std::string_view subject) {
    return expression_->Match(piece_of(subject), 0, subject.size(),
                              extent == Extent::whole ? RE2::ANCHOR_BOTH : RE2::ANCHOR_START, pieces.data(),
                              static_cast<int>(pieces.size()));
  };
  if (!match(path)) {
    if (!spells_escapes()) return {};
    const Unescaped plain = unescape(path);
    if (!match(plain.text)) return {};
    for (re2::StringPiece& piece : pieces) {
      if (piece.data() == nullptr) continue;
      const std::size_t* offset = &plain.offsets[piece.data() - plain.text.data()];
      piece = piece_of(path.substr(*offset, offset[piece.size()] - *offset));
    }
  }
  return views_of(pieces);
}

std::vector<std::string_view> Pattern::search(std::string_view text, std::size_t from) const {
  std::vector<re2::StringPiece> pieces(group_count() + 1);
  if (!expression_->Match(piece_of(text), from, text.size(), RE2::UNANCHORED, pieces.data(),
                          static_cast<int>(pieces.size())))
    return {};
  return views_of(pieces);
}

std::string Pattern::quote(std::string_view text) {
  // RE2's own also escapes each slash and dash, which people then have to read.
  std::string quoted;
  for (const char c : text) quoted.append(contains(R"(\.+*?()[]{}|^$)", {&c, 1}) ? "\\" : "").push_back(c);
  return quoted;
}

void Pattern::capture(std::string_view path, http::Pairs& groups) const {
  if (expression_->NamedCapturingGroups().empty()) return;
  const std::vector<std::string_view> all = groups_in(path);
  if (all.empty()) return;
  for (const auto& [name, index] : expression_->NamedCapturingGroups()) groups.emplace_back(name, all[index]);
}

struct PatternSet::Compiled : RE2::Set {
  using Set::Set;
};

PatternSet::PatternSet(std::vector<const Pattern*> patterns) : patterns_(std::move(patterns)) {
  RE2::Options options(RE2::Quiet);
  // It is a bound on the states that RE2 caches as paths come, and is not taken at once.
  constexpr std::int64_t bytes_each = 16 * 1024;
  options.set_max_mem(options.max_mem() + bytes_each * static_cast<std::int64_t>(patterns_.size()));
  compiled_ = std::make_unique<Compiled>(options, RE2::ANCHOR_BOTH);
  bool is_whole = true;
  for (std::size_t i = 0; i < patterns_.size(); ++i) {
    is_whole &= compiled_->Add(patterns_[i]->expression(), nullptr) >= 0;
    if (patterns_[i]->spells_escapes()) spelling_escapes_.push_back(static_cast<int>(i));
  }
  if (!is_whole || !compiled_->Compile()) compiled_.reset();
}

PatternSet::~PatternSet() = default;

std::vector<int> PatternSet::matching(std::string_view path) const {
  std::vector<int> found;
  RE2::Set::ErrorInfo error{};
  if (!compiled_ || (!compiled_->Match(piece_of(path), &found, &error) && error.kind != RE2::Set::kNoError)) {
    found.clear();
    for (std::size_t i = 0; i < patterns_.size(); ++i) {
      if (patterns_[i]->matches_path(path)) found.push_back(static_cast<int>(i));
    }
    return found;
  }
  if (!spelling_escapes_.empty() && contains(path, "%")) {
    for (const int position : spelling_escapes_) {
      if (std::ranges::find(found, position) == found.end() && patterns_[position]->matches_path(path))
        found.push_back(position);
    }
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace tidegate::routing
