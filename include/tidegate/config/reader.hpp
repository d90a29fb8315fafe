#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tidegate/base/text.hpp"
#include "tidegate/config/finding.hpp"
#include "tidegate/config/missing_secrets.hpp"
#include "tidegate/config/node.hpp"
#include "tidegate/config/source.hpp"

namespace tidegate::config {

/// Thrown by a value's parser; the reader adds the place and the key.
class Invalid : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A place in the file, with the keys that lead to it, for a check that is made after reading.
struct Place {
  Position at;
  std::string path;
};

/// The candidate nearest to `word`, worded as a suggestion, or nothing if none is near.
std::string suggest(std::string_view word, std::span<const std::string_view> candidates);

/// What a reload depends on.
struct Inputs {
  std::set<std::filesystem::path> files;
  std::vector<Glob> globs;
};

enum class Secrets {
  required,
  may_be_missing,
  /// No variable and no named file is read, so the result is the same on any machine.
  all_missing,
};

/// The state of one reading of a config: its documents, its findings and the names that it met.
class Reader {
 public:
  static constexpr std::size_t max_problems = 1000;

  struct Reference {
    std::string_view kind;
    std::string name;
    Place place;
  };
  struct Outcome {
    std::vector<Problem> errors;
    std::vector<Reference> references;
  };

  explicit Reader(const std::filesystem::path& file, Secrets mode = Secrets::required);
  Reader(Document main, Secrets mode) : documents_{std::move(main)}, mode_(mode) {}

  /// Reads and parses the main file.
  std::shared_ptr<const Node> parse();
  /// Adds a further document. Null if its syntax is broken. Throws Invalid if it cannot be read.
  std::shared_ptr<const Node> parse(Document document);
  /// Adds one whose nodes the caller makes, and gives its number.
  std::uint32_t add_document(Document document);
  const std::vector<Document>& documents() const { return documents_; }
  const Document& document_at(Position at) const { return documents_[at.document]; }

  /// A scalar's text with ${...} expanded. Throws Invalid.
  std::string text(const Node& node);

  /// A path that is written at `at`.
  std::filesystem::path resolve(std::string_view path, Position at) const {
    return documents_[at.document].folder / path;
  }

  /// The content of a file that the config names, which a reload then depends on. Nothing if it is missing,
  /// and may be. Throws Invalid.
  std::optional<std::string> read_named_file(std::string_view path, Position at);

  void depend_on(const std::filesystem::path& file) { inputs_.files.insert(file); }
  void depend_on(const Glob& glob) { inputs_.globs.push_back(glob); }
  const Inputs& inputs() const { return inputs_; }

  /// Runs `read` with `key` added to the path, and reports what it throws.
  template <class Read>
  void within(std::string_view key, Position at, const Read& read) {
    const std::size_t length = path_.size();
    if (length > 0 && !key.starts_with('[')) path_ += '.';
    path_ += key;
    for (std::size_t attempt = 0;; ++attempt) {
      try {
        read();
        break;
      } catch (const Invalid& invalid) {
        if (!report_or_retry(at, invalid, attempt)) break;
      }
    }
    end_value();
    path_.resize(length);
  }

  /// For a value that has been read before, whose warnings and notes are not to be repeated.
  void read_again(const Place& place, const std::function<void()>& read);

  Place place(Position at) const { return {at, path_}; }
  /// "on line 3", or "at FILE:3" for a message that stands in another document.
  std::string locate(Position at, Position message_at) const;
  void error(const Place& place, std::string_view message);
  void warn(const Place& place, std::string_view message);
  /// For a finding about a config that an earlier release accepted silently. It says what to write.
  void note(const Place& place, std::string_view message);

  /// Names of one kind are unique, and each reference must find one.
  void define(std::string_view kind, const std::string& name, Position at);
  void refer(std::string_view kind, const std::string& name, Position at);
  bool has_defined(std::string_view kind, const std::string& name) {
    return definitions_[kind].contains(name);
  }
  void check_references();
  void warn_of_unused(std::string_view kind);

  std::size_t error_count() const { return error_count_; }
  /// For parts that stand or fall one by one: forgets all findings and names so far.
  Outcome take_outcome();

  /// Errors, then warnings, then notes, each in the order of the documents.
  std::vector<Finding> findings() const;

  const MissingSecrets& missing() const { return missing_; }

  /// Guarded text that came from the environment or from a file.
  TextSet secrets;
  /// Segments of routes' paths that came from there. The admin pages show them, but traces and taps do not.
  TextSet substituted_segments;

 private:
  struct Definition {
    Position at;
    bool used = false;
  };

  std::shared_ptr<const Node> parse_document(std::uint32_t index);
  std::string substitute(std::string_view expression, Position at);
  /// Returns whether the value is to be read again, with another stand-in for what is missing.
  bool report_or_retry(Position at, const Invalid& invalid, std::size_t attempt);
  void end_value();
  void add(Finding::Level level, const Place& place, std::string_view message);

  std::vector<Document> documents_;
  Inputs inputs_;
  TreeSize size_;
  Secrets mode_;
  MissingSecrets missing_;
  bool has_stand_in_ = false;
  bool is_reading_again_ = false;
  /// The bytes that ${...} has brought in, which aliases can multiply.
  std::size_t substituted_ = 0;
  std::string path_;
  /// By level.
  std::array<std::vector<Problem>, 3> problems_;
  std::size_t error_count_ = 0;
  std::map<std::string_view, TextMap<Definition>> definitions_;
  std::vector<Reference> references_;
};

}  // namespace tidegate::config
