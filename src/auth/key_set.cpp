#include "tidegate/auth/key_set.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <openssl/core_names.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>

#include "tidegate/base/json_reader.hpp"
#include "tidegate/config/reader.hpp"
#include "tidegate/net/base64.hpp"
#include "tidegate/net/openssl.hpp"

namespace tidegate::auth {

namespace {

constexpr std::size_t max_keys = 100;
constexpr int least_rsa_bits = 2048;

/// Null if the key is too weak.
std::shared_ptr<EVP_PKEY> own(EVP_PKEY* key) {
  std::shared_ptr<EVP_PKEY> owned(key, EVP_PKEY_free);
  const bool weak =
      key != nullptr && EVP_PKEY_get_base_id(key) == EVP_PKEY_RSA && EVP_PKEY_get_bits(key) < least_rsa_bits;
  return weak ? nullptr : owned;
}

std::string bytes_member(const boost::json::object& jwk, std::string_view name) {
  return net::decode_base64(text_member(jwk, name)).value_or("");
}

std::shared_ptr<EVP_PKEY> from_parameters(const char* type, OSSL_PARAM_BLD* builder) {
  const net::Owned<OSSL_PARAM, OSSL_PARAM_free> parameters(OSSL_PARAM_BLD_to_param(builder));
  const net::Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(
      EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr));
  EVP_PKEY* key = nullptr;
  if (context && EVP_PKEY_fromdata_init(context.get()) == 1)
    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  return own(key);
}

std::shared_ptr<EVP_PKEY> public_key_of(const boost::json::object& jwk) {
  const net::Owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free> builder(OSSL_PARAM_BLD_new());
  const std::string_view type = text_member(jwk, "kty");
  const std::string curve(text_member(jwk, "crv"));
  if (type == "RSA") {
    const auto number = [&](std::string_view name) {
      const std::string bytes = bytes_member(jwk, name);
      return net::Owned<BIGNUM, BN_free>(
          BN_bin2bn(net::unsigned_bytes(bytes), static_cast<int>(bytes.size()), nullptr));
    };
    const auto modulus = number("n");
    const auto exponent = number("e");
    if (BN_num_bits(exponent.get()) < 2) return nullptr;
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
    return from_parameters("RSA", builder.get());
  }
  const std::string x = bytes_member(jwk, "x");
  if (type == "OKP" && (curve == "Ed25519" || curve == "Ed448"))
    return own(
        EVP_PKEY_new_raw_public_key_ex(nullptr, curve.c_str(), nullptr, net::unsigned_bytes(x), x.size()));
  if (type != "EC" || !curve.starts_with("P-")) return nullptr;
  // Some libraries drop a coordinate's leading zeros.
  const std::size_t size = (std::size_t{parse_number<std::uint16_t>(curve.substr(2)).value_or(0)} + 7) / 8;
  const auto padded = [&](const std::string& bytes) {
    return std::string(size - std::min(size, bytes.size()), '\0') + bytes;
  };
  const std::string point = '\4' + padded(x) + padded(bytes_member(jwk, "y"));
  OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, curve.c_str(), 0);
  OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size());
  return from_parameters("EC", builder.get());
}

/// Why the key cannot check signatures, or empty text.
std::string_view fault_in(const boost::json::object& jwk, const SigningKey& key) {
  if (text_member(jwk, "use") == "enc") return "is for encryption";
  const boost::json::value* operations = jwk.if_contains("key_ops");
  if (operations != nullptr && operations->is_array() &&
      std::ranges::none_of(operations->get_array(),
                           [](const boost::json::value& each) { return each == "verify"; }))
    return "lacks \"verify\" in its key_ops";
  if (!key.public_key && key.secret.empty()) {
    const std::string_view type = text_member(jwk, "kty");
    return type == "RSA"   ? "is malformed, and RSA needs 2048 bits"
           : type == "oct" ? "is a shared secret, which is empty or was published"
                           : "is malformed, or has an unknown kty or crv";
  }
  return key.algorithm.empty() || key.fits(key.algorithm) ? ""
                                                          : "has an alg that is no signature of its type";
}

}  // namespace

std::string KeySet::why_empty() const {
  return skipped_keys.empty() ? "it lists none" : fmt::to_string(fmt::join(skipped_keys, "; "));
}

KeySet KeySet::from_jwks(std::string_view json, bool fetched) {
  const boost::json::object document = parse_object(without_bom(json)).value_or(boost::json::object());
  const boost::json::value* listed = document.if_contains("keys");
  if (listed == nullptr || !listed->is_array())
    throw config::Invalid("is not a JSON object with a list of \"keys\"");
  if (listed->get_array().size() > max_keys)
    throw config::Invalid("has more than " + std::to_string(max_keys) + " keys");
  KeySet set;
  bool any_key = false;
  for (const boost::json::value& item : listed->get_array()) {
    const boost::json::object jwk = item.is_object() ? item.get_object() : boost::json::object();
    SigningKey key{std::string(text_member(jwk, "kid")), std::string(text_member(jwk, "alg")),
                   public_key_of(jwk)};
    if (!fetched && text_member(jwk, "kty") == "oct") key.secret = bytes_member(jwk, "k");
    any_key |= text_member(jwk, "use") != "enc" && (key.public_key || !key.secret.empty());
    if (const std::string_view fault = fault_in(jwk, key); !fault.empty()) {
      set.skipped_keys.push_back(fmt::format("key \"{}\" {}", key.id.substr(0, 64), fault));
    } else {
      set.keys.push_back(std::move(key));
    }
  }
  ERR_clear_error();
  if (!any_key && !fetched)
    throw config::Invalid("has no key that can check a signature: " + set.why_empty());
  return set;
}

KeySet KeySet::from_pem(std::string_view pem) {
  EVP_PKEY* key = PEM_read_bio_PUBKEY(net::memory_bio(pem).get(), nullptr, net::no_passphrase, nullptr);
  if (key == nullptr) {
    const net::Owned<X509, X509_free> certificate(
        PEM_read_bio_X509(net::memory_bio(pem).get(), nullptr, net::no_passphrase, nullptr));
    if (certificate) key = X509_get_pubkey(certificate.get());
  }
  ERR_clear_error();
  if (key == nullptr) throw config::Invalid("is not a public key or a certificate in PEM");
  const SigningKey signing{.public_key = own(key)};
  const auto fits = [&](std::string_view algorithm) { return signing.fits(algorithm); };
  if (!signing.public_key ||
      std::ranges::none_of(std::array{"RS256", "ES256", "ES384", "ES512", "EdDSA"}, fits))
    throw config::Invalid("is not an RSA key of 2048 bits or more, or an EC or Edwards key for signatures");
  return {{signing}};
}

}  // namespace tidegate::auth
