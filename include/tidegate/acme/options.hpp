#pragma once

#include <array>
#include <filesystem>

#include "tidegate/config/fields.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/net/tls_context.hpp"

namespace tidegate::acme {

/// The most names that one config may have.
inline constexpr std::size_t max_names = 500;

enum class ChallengeType : std::uint8_t { tls_alpn, http };
inline constexpr std::array<std::string_view, 2> challenge_names = {"tls-alpn-01", "http-01"};

/// Ties a new account to one that the authority knows already.
struct ExternalAccount {
  void describe(config::Fields& fields);

  std::string key_id;
  /// In base64.
  std::string key;
};

struct Options {
  void describe(config::Fields& fields);
  bool uses_redis() const { return folder.empty(); }

  http::Url directory = http::Url::parse("https://acme-v02.api.letsencrypt.org/directory");
  std::string email;
  bool agree_to_terms = false;
  std::string storage = "/var/lib/tidegate/acme";
  /// Empty for Redis.
  std::filesystem::path folder;
  /// Empty for all that the listeners can answer.
  std::vector<ChallengeType> challenges;
  std::optional<ExternalAccount> eab;
  std::optional<net::TlsClientOptions> tls;
};

}  // namespace tidegate::acme
