#include "jws.hpp"

#include <openssl/hmac.h>

#include "openssl.hpp"
#include "tidegate/base/json_writer.hpp"
#include "tidegate/net/base64.hpp"

namespace tidegate::acme {

namespace {

std::string flattened(std::string_view header, std::string_view payload, const auto& sign) {
  const std::string encoded_header = net::encode_base64_url(header);
  const std::string encoded_payload = net::encode_base64_url(payload);
  return json_object([&](JsonWriter& json) {
    json.member("protected", encoded_header);
    json.member("payload", encoded_payload);
    json.member("signature", net::encode_base64_url(sign(encoded_header + "." + encoded_payload)));
  });
}

}  // namespace

std::string signed_request(const Key& key, std::string_view account_url, std::string_view nonce,
                           std::string_view url, std::string_view payload) {
  const std::string header = json_object([&](JsonWriter& json) {
    json.member("alg", "ES256");
    account_url.empty() ? json.key("jwk").raw(key.jwk()) : json.member("kid", account_url);
    json.member("nonce", nonce);
    json.member("url", url);
  });
  return flattened(header, payload, [&](std::string_view input) { return key.sign(input); });
}

std::string external_account_binding(const ExternalAccount& account, const Key& key, std::string_view url) {
  const std::string header = json_object([&](JsonWriter& json) {
    json.member("alg", "HS256");
    json.member("kid", account.key_id);
    json.member("url", url);
  });
  const std::string secret = net::decode_base64(account.key).value_or("");
  return flattened(header, key.jwk(), [&](std::string_view input) {
    std::string mac(SHA256_DIGEST_LENGTH, '\0');
    expect(HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()), net::unsigned_bytes(input),
                input.size(), writable_bytes(mac), nullptr) != nullptr);
    return mac;
  });
}

}  // namespace tidegate::acme
