#pragma once

#include <set>

#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_flat_map.hpp>

#include "tidegate/auth/consumer_options.hpp"
#include "tidegate/base/random.hpp"
#include "tidegate/http/caller.hpp"

namespace tidegate::auth {

struct Consumer {
  http::Caller caller(std::string_view credential = {}) const {
    return {name, plan, credential, groups, nullptr, true};
  }

  std::string name;
  std::string_view plan;
  std::span<const std::string_view> groups;
};

/// Who may call, found by credential. Each lookup gives null for nobody.
class Consumers {
 public:
  /// It has a copy of its consumer, so that a lookup among many misses the cache once.
  struct ApiKey {
    Consumer consumer;
    std::string_view id;
    Micros expires;
  };
  struct Login {
    Consumer consumer;
    std::string password_hash;
  };

  struct TokenKey {
    Consumer consumer;
    std::string id;
    KeySet keys;
  };

  /// Reports a credential that two consumers share.
  Consumers(const config::Named<ConsumerOptions>& listed, config::Reader& reader);
  Consumers(const Consumers&) = delete;
  Consumers& operator=(const Consumers&) = delete;

  const Consumer* by_name(std::string_view name) const;
  const ApiKey* by_api_key(std::string_view key) const;
  const Consumer* by_certificate(std::string_view name) const;
  const Consumer* by_subject(std::string_view issuer, std::string_view sub) const;
  const TextMap<TokenKey>& token_keys() const { return token_keys_; }
  /// By the name of each consumer that has some.
  const TextMap<config::Named<std::string>>& headers() const { return headers_; }
  const std::set<std::string>& header_names() const { return header_names_; }
  /// By user name.
  const TextMap<Login>& logins() const { return logins_; }

  bool has_api_keys() const { return !plain_keys_.empty() || !hashed_keys_.empty(); }
  /// Whether any has a plan, a group or a key with an id.
  bool has_attributes() const { return !plans_.empty() || !groups_.empty() || !key_ids_.empty(); }
  bool has_subjects() const { return !subjects_.empty(); }
  bool has_subjects(std::string_view consumer) const { return with_subjects_.contains(consumer); }
  const TextSet& plans() const { return plans_; }
  const TextSet& groups() const { return groups_; }

 private:
  struct PlainKey {
    boost::container::small_vector<char, 48> text;
    ApiKey key;
  };

  const Consumer& add(const std::string& name, const ConsumerOptions& options);
  void add_api_key(const Consumer& consumer, const ApiKeyOptions& options);
  void report_shared_credentials(const config::Named<ConsumerOptions>& listed, config::Reader& reader) const;
  const ApiKey* by_digest_of(std::string_view key) const;

  // The views of the consumers point into these.
  TextSet plans_;
  TextSet groups_;
  TextSet key_ids_;
  std::set<std::vector<std::string_view>> group_lists_;

  TextMap<Consumer> by_name_;
  /// By a hash under a secret seed. SHA-256 would cost more than all the rest of the filter.
  boost::unordered_flat_map<std::uint64_t, PlainKey> plain_keys_;
  const std::uint64_t seed_ = random_seed();
  boost::unordered_flat_map<Digest, ApiKey, DigestHash> hashed_keys_;
  TextMap<Login> logins_;
  TextMap<TokenKey> token_keys_;
  TextMap<config::Named<std::string>> headers_;
  std::set<std::string> header_names_;
  TextMap<const Consumer*> certificates_;
  /// By issuer, and then by sub.
  TextMap<TextMap<const Consumer*>> subjects_;
  TextSet with_subjects_;
};

}  // namespace tidegate::auth
