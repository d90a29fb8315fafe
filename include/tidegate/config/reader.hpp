#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tidegate/base/text.hpp"
#include "tidegate/config/node.hpp"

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

/// The text of a file of at most max_file_size. Throws Invalid.
std::string read_file(const std::filesystem::path& path);

/// The state of one reading of a config: its problems, the files that it read and the names that it met.
class Reader {
 public:
  static constexpr std::size_t max_problems = 1000;

  explicit Reader(std::filesystem::path file) : files_{std::move(file)} {}

  /// Reads and parses the config file itself.
  std::shared_ptr<const Node> parse();

  /// A scalar's text with ${...} expanded. Throws Invalid.
  std::string text(const Node& node);

  std::filesystem::path resolve(std::string_view path) const { return files_.front().parent_path() / path; }

  /// The content of a file that the config names, which a reload then depends on. Throws Invalid.
  std::string include(std::string_view path);

  /// Runs `read` with `key` added to the path, and reports what it throws.
  template <class Read>
  void within(std::string_view key, Position at, const Read& read) {
    const std::size_t length = path_.size();
    if (length > 0 && !key.starts_with('[')) path_ += '.';
    path_ += key;
    try {
      read();
    } catch (const Invalid& invalid) {
      error(place(at), invalid.what());
    }
    path_.resize(length);
  }

  Place place(Position at) const { return {at, path_}; }
  void error(const Place& place, std::string_view message);
  void warn(const Place& place, std::string_view message);
  /// For a finding about a config that an earlier release accepted silently. It says what to write.
  void note(const Place& place, std::string_view message);

  /// Names of one kind are unique, and each reference must find one.
  void define(std::string_view kind, const std::string& name, Position at);
  void refer(std::string_view kind, const std::string& name, Position at);
  void check_references();
  void warn_of_unused(std::string_view kind);

  std::size_t error_count() const { return error_count_; }

  /// As FILE:LINE:COL: message, in the order of the file.
  std::vector<std::string> errors() const { return format(errors_, ""); }
  std::vector<std::string> warnings() const { return format(warnings_, "warning: "); }
  std::vector<std::string> notes() const { return format(notes_, "note: "); }

  const std::vector<std::filesystem::path>& files() const { return files_; }

  /// Guarded text that came from the environment or from a file.
  TextSet secrets;

 private:
  struct Definition {
    Position at;
    bool used = false;
  };
  struct Reference {
    std::string_view kind;
    std::string name;
    Place place;
  };

  std::string substitute(std::string_view expression);
  std::vector<std::string> format(std::vector<Problem> problems, std::string_view label) const;

  std::vector<std::filesystem::path> files_;
  /// The bytes that ${...} has brought in, which aliases can multiply.
  std::size_t substituted_ = 0;
  std::string path_;
  std::vector<Problem> errors_;
  std::vector<Problem> warnings_;
  std::vector<Problem> notes_;
  std::size_t error_count_ = 0;
  std::map<std::string_view, TextMap<Definition>> definitions_;
  std::vector<Reference> references_;
};

}  // namespace tidegate::config
