#pragma once

#include <string>
#include <vector>

namespace tidegate::config {

/// Something that is wrong with a config, or may be.
struct Finding {
  enum class Level { error, warning, note };

  /// As FILE:LINE:COL: message.
  std::string text() const;

  Level level;
  std::string file;
  /// 0 if it is about no place in the file.
  int line;
  int column;
  std::string message;
};

std::vector<std::string> texts_of(const std::vector<Finding>& findings, Finding::Level level);

}  // namespace tidegate::config
