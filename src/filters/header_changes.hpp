#pragma once

#include <string>

#include "tidegate/config/fields.hpp"
#include "tidegate/http/headers.hpp"
#include "tidegate/routing/replacement.hpp"

namespace tidegate::filters {

/// The edits of a header filter that work on the values that a message has.
class HeaderChanges {
 public:
  void describe(config::Fields& fields);
  bool empty() const { return rename_.empty() && copy_.empty() && dedupe_.empty() && substitute_.empty(); }
  void apply(http::Headers& headers) const;
  /// Pairs of a header that is read, and one that gets its values.
  config::Named<std::string> transfers() const;

 private:
  enum class Keep { first, last, unique };

  config::Named<std::string> rename_;
  config::Named<std::string> copy_;
  config::Named<Keep> dedupe_;
  config::Named<routing::Replacement> substitute_;
};

}  // namespace tidegate::filters
