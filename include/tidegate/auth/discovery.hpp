#pragma once

#include "tidegate/http/target.hpp"

namespace tidegate::auth {

/// What OpenID Connect Discovery says of a provider.
struct ProviderMetadata {
  /// Each takes the issuer's URL, or that of the metadata itself. The issuer is given without a final slash.
  static http::Url url_of(http::Url provider);
  static std::string issuer_of(const http::Url& provider);
  /// Throws config::Invalid.
  static ProviderMetadata parse(std::string_view json, const http::Url& fetched_from);

  std::string issuer;
  http::Url jwks_url;
};

}  // namespace tidegate::auth
