#pragma once

#include <optional>
#include <string>
#include <vector>

#include "filter_list.hpp"
#include "value.hpp"

namespace tidegate::importers {

/// A source's CORS rule.
struct CorsRule {
  /// Adds the filter, unless no origin is left to allow.
  void add_to(FilterList& filters, Notes& notes) const;

  Origin at;
  /// Exact ones, "*", and those such as https://*.example.com. Any other is reported.
  std::vector<std::string> origins = {};
  std::vector<std::string> methods = {};
  std::vector<std::string> headers = {};
  std::vector<std::string> exposed = {};
  bool credentials = false;
  std::int64_t max_age_seconds = -1;
  bool is_strict = false;
};

}  // namespace tidegate::importers
