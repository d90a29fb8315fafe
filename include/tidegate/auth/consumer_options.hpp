#pragma once

#include "tidegate/auth/digest.hpp"
#include "tidegate/auth/key_set.hpp"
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

/// The key's text, or the name of its file.
struct PublicKeyFormat : config::FileFormat {
  void read(const config::Node& node, config::Reader& reader, config::File& value) const;
};

/// A key with which a consumer signs its own tokens.
struct TokenKeyOptions {
  void describe(config::Fields& fields);

  std::string id;
  std::string algorithm;
  std::string secret;
  bool is_base64 = false;
  std::optional<config::File> public_key;
  /// Empty only where secrets may be missing.
  KeySet keys;
};

struct ConsumerOptions {
  void describe(config::Fields& fields);

  std::string plan;
  std::vector<std::string> groups;
  std::vector<ApiKeyOptions> api_keys;
  std::string password;
  /// Empty stands for the consumer's name.
  std::string username;
  std::vector<std::string> certificates;
  std::vector<SubjectOptions> subjects;
  std::vector<TokenKeyOptions> token_keys;
  config::Named<std::string> headers;
  config::Position at;

 private:
  void check_api_keys(config::Fields& fields);
};

}  // namespace tidegate::auth
