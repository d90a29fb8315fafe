#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tidegate/config/scalars.hpp"
#include "tidegate/http/exchange.hpp"

namespace re2 {
class RE2;
}

namespace tidegate::routing {

/// An RE2 expression that must match a whole text.
class Pattern {
 public:
  struct Format : config::Text {
    static void read(const config::Node& node, config::Reader& reader, Pattern& pattern);
    static void dump(config::Dump& json, const Pattern& pattern) { json.value(pattern.text()); }
  };

  /// A tenant's may take less memory, and so less time to compile. Throws config::Invalid.
  static Pattern parse(std::string_view text, bool is_tenants = false);
  /// As it was written.
  const std::string& text() const { return text_; }
  /// As RE2 takes it.
  const std::string& expression() const;

  bool matches(std::string_view subject) const;

  /// A path has its spaces and its characters beyond ASCII escaped, and the pattern may spell them out.
  bool matches_path(std::string_view path) const;
  bool spells_escapes() const { return spells_space_ || spells_non_ascii_; }
  /// What every path that it matches starts with.
  std::string path_stem() const;

  std::size_t group_count() const;
  std::vector<std::string> group_names() const;
  /// Adds the named groups.
  void capture(std::string_view path, http::Pairs& groups) const;
  enum class Extent { whole, start };
  /// The match and then each group, or nothing if it does not match.
  std::vector<std::string_view> groups_in(std::string_view path, Extent extent = Extent::whole) const;
  /// The same for the first match at or after `from`, in text that is taken as it stands.
  std::vector<std::string_view> search(std::string_view text, std::size_t from) const;
  /// The position in `groups_in` of a group's name or number, or 0.
  std::size_t group_index(std::string_view name) const;

  /// An expression for just this text.
  static std::string quote(std::string_view text);

 private:
  struct Unescaped;

  Unescaped unescape(std::string_view path) const;

  std::string text_;
  std::shared_ptr<const re2::RE2> expression_;
  bool spells_space_ = false;
  bool spells_non_ascii_ = false;
};

/// Patterns that are all tried on a path in one pass.
class PatternSet {
 public:
  /// The patterns outlive it.
  explicit PatternSet(std::vector<const Pattern*> patterns);
  ~PatternSet();

  /// The positions of those that match, in order.
  std::vector<int> matching(std::string_view path) const;

 private:
  struct Compiled;

  std::vector<const Pattern*> patterns_;
  std::vector<int> spelling_escapes_;
  /// Null if RE2 found the set too large.
  std::unique_ptr<Compiled> compiled_;
};

}  // namespace tidegate::routing
