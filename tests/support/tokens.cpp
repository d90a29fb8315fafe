#include "support/tokens.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <stdexcept>
#include <utility>

#include <boost/json.hpp>
#include <openssl/bn.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>

namespace tidegate::test {
namespace {

using Scratch = std::array<unsigned char, 512>;

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string encoded(const Scratch& scratch, std::size_t size) {
  return base64url(std::string_view(reinterpret_cast<const char*>(scratch.data()), size));
}

void ensure(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL failed to make a token or a key");
}

std::string jwk_number(const EVP_PKEY* key, const char* name) {
  BIGNUM* number = nullptr;
  ensure(EVP_PKEY_get_bn_param(key, name, &number) == 1);
  Scratch scratch{};
  const int size = BN_bn2bin(number, scratch.data());
  BN_free(number);
  return encoded(scratch, size);
}

}  // namespace

std::string base64(std::string_view bytes) {
  std::string text(bytes.size() / 3 * 4 + 5, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), bytes_of(bytes),
                              static_cast<int>(bytes.size())));
  return text;
}

std::string base64url(std::string_view bytes) {
  std::string text = base64(bytes);
  std::replace(text.begin(), text.end(), '+', '-');
  std::replace(text.begin(), text.end(), '/', '_');
  return text.substr(0, text.find('='));
}

long long in_seconds(long long offset) {
  return std::time(nullptr) + offset;
}

boost::json::object claims(const boost::json::object& changes) {
  boost::json::object all;
  all["sub"] = "alice";
  all["exp"] = in_seconds(3600);
  for (const auto& change : changes) all[change.key()] = change.value();
  return all;
}

std::string signing_input(const boost::json::object& header, const boost::json::object& payload) {
  return base64url(boost::json::serialize(header)) + "." + base64url(boost::json::serialize(payload));
}

std::string hs256_token(std::string_view secret, const boost::json::object& payload) {
  return hs256_token_of(secret, boost::json::serialize(payload));
}

std::string hs256_token_of(std::string_view secret, std::string_view payload) {
  const std::string input = base64url(R"({"alg":"HS256","typ":"JWT"})") + "." + base64url(payload);
  Scratch mac{};
  unsigned size = 0;
  ensure(HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()), bytes_of(input), input.size(),
              mac.data(), &size) != nullptr);
  return input + "." + encoded(mac, size);
}

RsaSigner::RsaSigner(std::string kid) : kid_(std::move(kid)), key_(EVP_RSA_gen(2048), EVP_PKEY_free) {
  ensure(key_ != nullptr);
}

std::string RsaSigner::token_as(const std::string& kid, const boost::json::object& payload) const {
  const std::string input = signing_input({{"alg", "RS256"}, {"typ", "JWT"}, {"kid", kid.c_str()}}, payload);
  const std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  Scratch signature{};
  std::size_t size = signature.size();
  ensure(EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key_.get()) == 1 &&
         EVP_DigestSign(context.get(), signature.data(), &size, bytes_of(input), input.size()) == 1);
  return input + "." + encoded(signature, size);
}

std::string RsaSigner::public_pem() const {
  const std::shared_ptr<BIO> memory(BIO_new(BIO_s_mem()), BIO_free);
  ensure(PEM_write_bio_PUBKEY(memory.get(), key_.get()) == 1);
  std::string pem(BIO_ctrl_pending(memory.get()), '\0');
  ensure(BIO_read(memory.get(), pem.data(), static_cast<int>(pem.size())) > 0);
  return pem;
}

std::string RsaSigner::jwks() const {
  return R"({"keys": [{"kty": "RSA", "use": "sig", "alg": "RS256", "kid": ")" + kid_ + R"(", "n": ")" +
         jwk_number(key_.get(), OSSL_PKEY_PARAM_RSA_N) + R"(", "e": ")" +
         jwk_number(key_.get(), OSSL_PKEY_PARAM_RSA_E) + R"("}]})";
}

}  // namespace tidegate::test
