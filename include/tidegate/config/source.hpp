#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tidegate/config/glob.hpp"

namespace tidegate::config {

class Reader;

/// One part of a config.
struct Document {
  /// What messages and pages call it.
  std::string name;
  /// Where its relative paths start.
  std::filesystem::path folder;
  /// The same for one document under two names.
  std::string identity;
  /// Gives its YAML or JSON. Throws Invalid.
  std::function<std::string()> read;
  /// A cluster's tenant wrote it, so ${...} is plain text, and it can name no file but those below.
  bool is_confined = false;
  /// Whether {name} in a header's value stands for something of the request.
  bool has_placeholders = true;
  /// Contents, by name.
  std::map<std::string, std::string, std::less<>> files = {};
};

/// Where a config's documents come from.
class ConfigSource {
 public:
  virtual ~ConfigSource() = default;
  /// In the order in which they apply. It tells the reader what a reload depends on. Throws Invalid.
  virtual std::vector<Document> documents(Reader& reader) const = 0;
};

/// The files that a glob matches, or the one that a plain name must find.
class FileSource final : public ConfigSource {
 public:
  explicit FileSource(Glob glob) : glob_(std::move(glob)) {}
  std::vector<Document> documents(Reader& reader) const override;

 private:
  Glob glob_;
};

Document file_document(const std::filesystem::path& file);

/// The text of a file of at most max_file_size. Throws Invalid.
std::string read_file(const std::filesystem::path& path);

}  // namespace tidegate::config
