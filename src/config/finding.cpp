#include "tidegate/config/finding.hpp"

#include <fmt/format.h>

namespace tidegate::config {

std::string Finding::text() const {
  if (line == 0) return fmt::format("{}: {}", file, message);
  const char* label = level == Level::error ? "" : level == Level::warning ? "warning: " : "note: ";
  return fmt::format("{}:{}:{}: {}{}", file, line, column, label, message);
}

std::vector<std::string> texts_of(const std::vector<Finding>& findings, Finding::Level level) {
  std::vector<std::string> texts;
  for (const Finding& finding : findings) {
    if (finding.level == level) texts.push_back(finding.text());
  }
  return texts;
}

}  // namespace tidegate::config
