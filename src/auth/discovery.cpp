#include "tidegate/auth/discovery.hpp"

#include <fmt/format.h>

#include "tidegate/base/json_reader.hpp"
#include "tidegate/config/reader.hpp"

namespace tidegate::auth {
namespace {

constexpr std::string_view well_known = "/.well-known/openid-configuration";

/// Takes the well-known path, and what follows it, off the target.
std::string_view issuer_path(const http::Url& provider) {
  return http::without_final_slash(
      std::string_view(provider.target).substr(0, provider.target.find(well_known)));
}

}  // namespace

http::Url ProviderMetadata::url_of(http::Url provider) {
  if (!contains(provider.target, well_known))
    provider.target = fmt::format("{}{}", issuer_path(provider), well_known);
  return provider;
}

std::string ProviderMetadata::issuer_of(const http::Url& provider) {
  http::Url issuer = provider;
  issuer.target = issuer_path(provider);
  return issuer.text();
}

ProviderMetadata ProviderMetadata::parse(std::string_view json, const http::Url& fetched_from) {
  const boost::json::object members = parse_object(json).value_or(boost::json::object());
  const std::string_view issuer = text_member(members, "issuer");
  const std::string_view jwks_uri = text_member(members, "jwks_uri");
  if (issuer.empty() || jwks_uri.empty()) throw config::Invalid("is not JSON with an issuer and a jwks_uri");
  ProviderMetadata metadata{std::string(issuer), fetched_from.resolve(jwks_uri)};
  if (fetched_from.tls && !metadata.jwks_url.tls)
    throw config::Invalid("came over https://, and its jwks_uri is http://");
  return metadata;
}

}  // namespace tidegate::auth
