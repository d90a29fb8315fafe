#pragma once

#include <map>
#include <string>

#include "kong_entities.hpp"

namespace tidegate::importers {

/// The consumers of Kong's files, as the model has them.
class KongConsumers {
 public:
  /// Adds them to the model.
  KongConsumers(const KongEntities& entities, Model& model);

  const std::string& name_of(const Value& consumer) const { return names_.at(&consumer); }

  /// Whether any has an id for the consumer_headers filter to send.
  bool has_headers() const { return has_headers_; }
  bool has_base64_secrets() const { return has_base64_secrets_; }

 private:
  std::vector<std::string> groups_of(const Value& consumer) const;
  Yaml api_keys_of(const Value& consumer, Definition& made);
  void add_login(const Value& consumer, Definition& made);
  Yaml token_keys_of(const Value& consumer, Definition& made);
  Yaml plan_of(const Value& consumer, Definition& made) const;

  const KongEntities& entities_;
  Model& model_;
  std::map<const Value*, std::string> names_;
  bool has_headers_ = false;
  bool has_base64_secrets_ = false;
};

}  // namespace tidegate::importers
