#pragma once

#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_flat_map.hpp>

#include "tidegate/auth/digest.hpp"
#include "tidegate/base/random.hpp"
#include "tidegate/config/fields.hpp"

namespace tidegate::auth {

struct ConsumerOptions {
  void describe(config::Fields& fields);

  std::vector<std::string> api_keys;
  std::string password;
  std::vector<std::string> plain_keys;
  std::vector<Digest> key_digests;
  config::Position at;
};

/// Who may call, found by credential.
class Consumers {
 public:
  /// Reports a key that two consumers share.
  Consumers(const config::Named<ConsumerOptions>& listed, config::Reader& reader);

  /// The consumer's name, or null.
  const std::string* by_api_key(std::string_view key) const;
  /// Names and password hashes.
  const TextMap<std::string>& passwords() const { return passwords_; }
  bool has_api_keys() const { return !plain_keys_.empty() || !hashed_keys_.empty(); }

 private:
  /// Both are stored inline in the table, so that a lookup misses the cache once.
  struct PlainKey {
    boost::container::small_vector<char, 48> key;
    std::string consumer;
  };

  const std::string* by_digest_of(std::string_view key) const;

  /// By a hash under a secret seed. SHA-256 would cost more than all the rest of the filter.
  boost::unordered_flat_map<std::uint64_t, PlainKey> plain_keys_;
  const std::uint64_t seed_ = random_seed();
  boost::unordered_flat_map<Digest, std::string, DigestHash> hashed_keys_;
  TextMap<std::string> passwords_;
};

}  // namespace tidegate::auth
