#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <boost/json/object.hpp>

struct evp_pkey_st;

namespace tidegate::test {

std::string base64(std::string_view bytes);
std::string base64url(std::string_view bytes);

/// Seconds since the epoch, this far from now.
long long in_seconds(long long offset);

/// The claims of the subject "alice" for the next hour, with `changes` put over them.
boost::json::object claims(const boost::json::object& changes = {});

/// The first two parts of a JWT, which its signature covers.
std::string signing_input(const boost::json::object& header, const boost::json::object& payload);

std::string hs256_token(std::string_view secret, const boost::json::object& payload = claims());

/// For a payload whose spelling matters.
std::string hs256_token_of(std::string_view secret, std::string_view payload);

/// A fresh RSA key that signs with RS256.
class RsaSigner {
 public:
  explicit RsaSigner(std::string kid);

  std::string token(const boost::json::object& payload = claims()) const { return token_as(kid_, payload); }
  /// A token whose header names another key.
  std::string token_as(const std::string& kid, const boost::json::object& payload = claims()) const;

  std::string public_pem() const;
  /// A key set with this key alone.
  std::string jwks() const;

 private:
  std::string kid_;
  std::shared_ptr<evp_pkey_st> key_;
};

}  // namespace tidegate::test
