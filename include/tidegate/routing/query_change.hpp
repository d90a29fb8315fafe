#pragma once

#include "tidegate/http/value_template.hpp"

namespace tidegate::routing {

/// Edits a request's query. Parameters that it does not name keep their bytes and their order.
class QueryChange {
 public:
  void describe(config::Fields& fields);
  void prepare(const TextSet& parameters, config::Reader& reader);
  std::string_view apply(std::string_view target, std::string_view route, http::Exchange& exchange) const;

 private:
  struct Edit {
    std::string name;
    http::ValueTemplate value;
    bool replaces;
  };

  config::Named<std::string> set_;
  config::Named<std::string> add_;
  std::vector<std::string> remove_;
  std::vector<Edit> edits_;
  config::Place place_;
};

}  // namespace tidegate::routing
