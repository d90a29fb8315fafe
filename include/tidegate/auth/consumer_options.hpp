#pragma once

#include "tidegate/auth/digest.hpp"
#include "tidegate/config/fields.hpp"

namespace tidegate::auth {

struct ApiKeyOptions {
  void describe(config::Fields& fields);

  /// Plain, or as sha256:HEX.
  std::string key;
  std::string id;
  std::optional<Micros> expires;
  /// Set if `key` is a hash.
  std::optional<Digest> digest;
};

/// Whose tokens are a consumer's.
struct SubjectOptions {
  void describe(config::Fields& fields);

  std::string issuer;
  std::string sub;
};

struct ConsumerOptions {
  void describe(config::Fields& fields);

  std::string plan;
  std::vector<std::string> groups;
  std::vector<ApiKeyOptions> api_keys;
  std::string password;
  std::vector<std::string> certificates;
  std::vector<SubjectOptions> subjects;
  config::Position at;

 private:
  void check_api_keys(config::Fields& fields);
};

}  // namespace tidegate::auth
