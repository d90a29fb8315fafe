#include "tidegate/auth/consumers.hpp"

#include <algorithm>

#include <crypt.h>
#include <fmt/format.h>
#include <openssl/crypto.h>

namespace tidegate::auth {

namespace {

constexpr std::string_view hashed = "sha256:";

std::optional<Digest> digest_of_key(std::string_view key) {
  Digest digest;
  std::size_t size = 0;
  const std::string hex(key.substr(hashed.size()));
  const int good = OPENSSL_hexstr2buf_ex(reinterpret_cast<unsigned char*>(digest.words.data()),
                                         sizeof digest.words, &size, hex.c_str(), '\0');
  return good == 1 && size == sizeof digest.words ? std::optional(digest) : std::nullopt;
}

}  // namespace

void ConsumerOptions::describe(config::Fields& fields) {
  using namespace config;
  fields.allow_extensions();
  fields.add("api_keys", api_keys, List{Secret{{true}}},
             "Keys for the api_key filter, plain or as sha256:HEX.");
  fields.add("password", password, Secret{},
             "A crypt(3) hash for the basic_auth filter, as htpasswd -B makes.");
  if (!fields.checking()) return;
  at = fields.place().at;
  for (const std::string& key : api_keys) {
    if (trim(key).empty()) {
      fields.warn("api_keys", "an empty key is skipped");
    } else if (!istarts_with(trim(key), hashed)) {
      plain_keys.emplace_back(trim(key));
    } else if (const auto digest = digest_of_key(trim(key))) {
      key_digests.push_back(*digest);
    } else {
      fields.error("api_keys", "sha256: takes 64 hexadecimal digits");
    }
  }
  // Without the "$", any text would pass for a DES hash, and a plain password would never match.
  if (!password.empty() &&
      (!password.starts_with('$') || crypt_checksalt(password.c_str()) == CRYPT_SALT_INVALID))
    fields.error("password", "is not a crypt(3) hash; make one with htpasswd -nB");
}

Consumers::Consumers(const config::Named<ConsumerOptions>& listed, config::Reader& reader) {
  for (const auto& [name, options] : listed) {
    if (!options.password.empty()) passwords_.emplace(name, options.password);
    for (const Digest& digest : options.key_digests) hashed_keys_.try_emplace(digest, name);
    for (const std::string& key : options.plain_keys)
      plain_keys_.try_emplace(hash64(key, seed_), PlainKey{{key.begin(), key.end()}, name});
  }
  for (const auto& consumer : listed) {
    const config::Position at = consumer.second.at;
    const auto expect_own = [&](const std::string& owner) {
      if (owner == consumer.first) return;
      const auto& other = *std::ranges::find(listed, owner, [](const auto& named) { return named.first; });
      reader.error({at, fmt::format("consumers.{}.api_keys", consumer.first)},
                   fmt::format("a key is also one of \"{}\" {}", owner, reader.locate(other.second.at, at)));
    };
    for (const Digest& digest : consumer.second.key_digests) expect_own(hashed_keys_.at(digest));
    for (const std::string& key : consumer.second.plain_keys) {
      expect_own(plain_keys_.at(hash64(key, seed_)).consumer);
      if (const std::string* owner = by_digest_of(key)) expect_own(*owner);
    }
  }
}

const std::string* Consumers::by_api_key(std::string_view key) const {
  const auto found = plain_keys_.find(hash64(key, seed_));
  const bool is_plain =
      found != plain_keys_.end() && same_secret({found->second.key.data(), found->second.key.size()}, key);
  return is_plain ? &found->second.consumer : by_digest_of(key);
}

const std::string* Consumers::by_digest_of(std::string_view key) const {
  const auto found = hashed_keys_.empty() ? hashed_keys_.end() : hashed_keys_.find(Digest::of({key}));
  return found == hashed_keys_.end() ? nullptr : &found->second;
}

}  // namespace tidegate::auth
