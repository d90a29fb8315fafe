#pragma once

#include "tidegate/filters/filter.hpp"

namespace tidegate::filters {

/// A 401.
Verdict challenge(http::Exchange& exchange, std::string_view www_authenticate, std::string_view detail);

/// For config values. Throws config::Invalid.
std::string checked_realm(std::string_view realm);

/// Removes a header, and those that a CGI backend would take for it, as X_User for X-User.
void remove_with_lookalikes(http::Headers& headers, std::string_view name);

/// The credentials that filters have taken out of a request, for a later filter that asks for the same one.
struct RemovedCredentials final : http::Exchange::Attachment {
  enum class From { header, query };

  struct Entry {
    From from;
    std::string_view name;
    std::string_view value;
  };

  /// Empty text if there is none.
  static std::string_view find(const http::Exchange& exchange, From from, std::string_view name);

  void reset() override { entries.clear(); }

  std::vector<Entry> entries;
};

/// For lists in which an empty one allows all: whether the first allows nothing that the second does not.
bool is_narrower(const std::vector<std::string>& list, const std::vector<std::string>& other);

/// Which consumers a filter lets through.
class AllowList {
 public:
  void describe(config::Fields& fields);
  /// The name outlives the exchange.
  Verdict admit(http::Exchange& exchange, std::string_view consumer) const;
  Verdict as_logged(http::Exchange& exchange, Simulation& simulation) const;
  bool is_within(const AllowList& other) const { return is_narrower(names_, other.names_); }

 private:
  std::vector<std::string> names_;
  TextSet allowed_;
};

}  // namespace tidegate::filters
