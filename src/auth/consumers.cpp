#include "tidegate/auth/consumers.hpp"

#include <fmt/format.h>

#include "tidegate/base/hash.hpp"

namespace tidegate::auth {
namespace {

std::string_view intern(TextSet& set, const std::string& text) {
  return text.empty() ? std::string_view() : *set.insert(text).first;
}

const std::string& user_name_of(const std::string& consumer, const ConsumerOptions& options) {
  return options.username.empty() ? consumer : options.username;
}

const Consumer* owner_in(const TextMap<const Consumer*>& owners, std::string_view name) {
  const auto found = owners.find(name);
  return found != owners.end() ? found->second : nullptr;
}

}  // namespace

Consumers::Consumers(const config::Named<ConsumerOptions>& listed, config::Reader& reader) {
  by_name_.reserve(listed.size());
  for (const auto& [name, options] : listed) {
    const Consumer& consumer = add(name, options);
    for (const ApiKeyOptions& key : options.api_keys) add_api_key(consumer, key);
    if (!options.password.empty())
      logins_.emplace(user_name_of(name, options), Login{consumer, options.password});
    for (const TokenKeyOptions& key : options.token_keys)
      token_keys_.emplace(key.id, TokenKey{consumer, key.id, key.keys});
    if (!options.headers.empty()) headers_.emplace(name, options.headers);
    for (const auto& header : options.headers) header_names_.insert(header.first);
    for (const std::string& certificate : options.certificates) certificates_.emplace(certificate, &consumer);
    for (const SubjectOptions& subject : options.subjects)
      subjects_[subject.issuer].emplace(subject.sub, &consumer);
    if (!options.subjects.empty()) with_subjects_.insert(name);
  }
  report_shared_credentials(listed, reader);
}

const Consumer& Consumers::add(const std::string& name, const ConsumerOptions& options) {
  std::vector<std::string_view> groups;
  groups.reserve(options.groups.size());
  for (const std::string& group : options.groups) groups.push_back(intern(groups_, group));
  const Consumer consumer{name, intern(plans_, options.plan), *group_lists_.insert(std::move(groups)).first};
  return by_name_.emplace(name, consumer).first->second;
}

void Consumers::add_api_key(const Consumer& consumer, const ApiKeyOptions& options) {
  const ApiKey key{consumer, intern(key_ids_, options.id), options.expires.value_or(INT64_MAX)};
  const std::string& text = options.key;
  if (options.digest) {
    hashed_keys_.try_emplace(*options.digest, key);
  } else if (!text.empty()) {
    plain_keys_.try_emplace(hash64(text, seed_), PlainKey{{text.begin(), text.end()}, key});
  }
}

void Consumers::report_shared_credentials(const config::Named<ConsumerOptions>& listed,
                                          config::Reader& reader) const {
  for (const auto& named : listed) {
    const ConsumerOptions& options = named.second;
    const auto expect_own = [&](const Consumer& owner, std::string_view key, std::string_view what) {
      if (owner.name == named.first) return;
      const auto& other = *std::ranges::find(listed, owner.name, [](const auto& each) { return each.first; });
      reader.error({options.at, fmt::format("consumers.{}.{}", named.first, key)},
                   fmt::format("{} is also one of \"{}\" {}", what, owner.name,
                               reader.locate(other.second.at, options.at)));
    };
    for (const ApiKeyOptions& key : options.api_keys) {
      const auto found = key.digest ? std::array<const ApiKey*, 2>{&hashed_keys_.at(*key.digest)}
                                    : std::array{by_api_key(key.key), by_digest_of(key.key)};
      if (found[0] != nullptr) expect_own(found[0]->consumer, "api_keys", "a key");
      if (found[1] != nullptr && found[1] != found[0]) expect_own(found[1]->consumer, "api_keys", "a key");
    }
    if (const std::string& user = user_name_of(named.first, options); !options.password.empty())
      expect_own(logins_.at(user).consumer, "username", user);
    for (const TokenKeyOptions& key : options.token_keys) {
      expect_own(token_keys_.at(key.id).consumer, "token_keys", key.id);
      if (std::ranges::count(options.token_keys, key.id, &TokenKeyOptions::id) > 1)
        reader.error({options.at, fmt::format("consumers.{}.token_keys", named.first)},
                     key.id + " is listed twice");
    }
    for (const std::string& name : options.certificates)
      expect_own(*certificates_.at(name), "certificates", name);
    for (const SubjectOptions& subject : options.subjects)
      expect_own(*subjects_.at(subject.issuer).at(subject.sub), "subjects", subject.sub);
  }
}

const Consumer* Consumers::by_name(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? &found->second : nullptr;
}

const Consumers::ApiKey* Consumers::by_api_key(std::string_view key) const {
  const auto found = plain_keys_.find(hash64(key, seed_));
  const bool is_plain =
      found != plain_keys_.end() && same_secret({found->second.text.data(), found->second.text.size()}, key);
  return is_plain ? &found->second.key : by_digest_of(key);
}

const Consumers::ApiKey* Consumers::by_digest_of(std::string_view key) const {
  const auto found = hashed_keys_.empty() ? hashed_keys_.end() : hashed_keys_.find(Digest::of({key}));
  return found == hashed_keys_.end() ? nullptr : &found->second;
}

const Consumer* Consumers::by_certificate(std::string_view name) const {
  return owner_in(certificates_, name);
}

const Consumer* Consumers::by_subject(std::string_view issuer, std::string_view sub) const {
  const auto found = subjects_.find(issuer);
  return found != subjects_.end() ? owner_in(found->second, sub) : nullptr;
}

}  // namespace tidegate::auth
