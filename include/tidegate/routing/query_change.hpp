#pragma once

#include "tidegate/http/value_template.hpp"

namespace tidegate::routing {

/// Edits a request's query. Parameters that it does not name keep their bytes and their order.
class QueryChange {
 public:
  void describe(config::Fields& fields);
  void prepare(const TextSet& parameters, config::Reader& reader);
  /// For a rewrite, which comes before the filters.
  void refuse_caller_placeholders(const TextSet& parameters, config::Reader& reader) const;
  /// What its values are filled from.
  std::vector<http::Attribute> sources() const;
  std::string_view apply(std::string_view target, std::string_view route, http::Exchange& exchange) const;

 private:
  enum class Action { set, add, set_if_absent, set_if_present };

  struct Edit {
    std::string name;
    http::ValueTemplate value;
    Action action;
  };

  config::Named<std::string> set_;
  config::Named<std::string> add_;
  config::Named<std::string> defaults_;
  config::Named<std::string> replace_;
  config::Named<std::string> rename_;
  std::vector<std::string> remove_;
  std::vector<Edit> edits_;
  config::Place place_;
};

}  // namespace tidegate::routing
