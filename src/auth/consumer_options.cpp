#include "tidegate/auth/consumer_options.hpp"

#include <algorithm>

#include <crypt.h>
#include <fmt/format.h>
#include <openssl/crypto.h>

#include "tidegate/http/headers.hpp"
#include "tidegate/net/base64.hpp"
#include "tidegate/net/peer_certificate.hpp"

namespace tidegate::auth {

using namespace config;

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

/// A key alone, or a map with more about it.
struct ApiKeyFormat : Object<ApiKeyOptions> {
  void read(const Node& node, Reader& reader, ApiKeyOptions& options) const {
    node.kind == Node::Kind::map ? Object::read(node, reader, options)
                                 : Secret{{true}}.read(node, reader, options.key);
  }
  static void dump(Dump& json, const ApiKeyOptions& options) {
    options.id.empty() && !options.expires ? json.secret(options.key) : Object::dump(json, options);
  }
};

}  // namespace

void ApiKeyOptions::describe(Fields& fields) {
  fields.require("key", key, Secret{{true}}, "Plain, or as sha256:HEX.");
  fields.add("id", id, Checked(checked_name), "The caller's `credential`, as in the access log.");
  fields.add("expires", expires, Optional{Timestamp{}},
             "From when it is refused. A date means the start of that day in UTC.");
  if (fields.checking() && expires && *expires <= wall_clock())
    fields.note("expires", "has passed, so the key is refused; remove it, or set a later date");
}

void SubjectOptions::describe(Fields& fields) {
  fields.require("issuer", issuer, Text{}, "The token's iss, exactly.");
  fields.require("sub", sub, Text{}, "The token's sub, exactly.");
}

void PublicKeyFormat::read(const Node& node, Reader& reader, File& value) const {
  const std::string text = reader.text(node);
  if (!contains(text, "-----BEGIN")) return FileFormat::read(node, reader, value);
  value = {"<inline>", text};
}

void TokenKeyOptions::describe(Fields& fields) {
  fields.require("id", id, Checked(checked_name), "What its tokens have in the jwt filter's key_claim.");
  fields.add("algorithm", algorithm, Text{},
             "The only one that is accepted, such as RS256. By default, any that fits the key.");
  fields.add("secret", secret, Secret{}, "The shared secret of HS256, HS384 and HS512.");
  fields.add("base64", is_base64, Boolean{}, "Whether the secret is written in Base64.");
  fields.add("public_key", public_key, Optional{PublicKeyFormat{}},
             "A public key or certificate in PEM, or its file.");
  if (!fields.checking()) return;
  fields.exactly_one_of({"secret", "public_key"});
  if (is_base64 && public_key) fields.error("base64", "applies only to a secret");
  if (!fields.checking() || fields.is_assumed("secret") || fields.is_assumed("public_key")) return;

  const std::string bytes = is_base64 ? net::decode_base64(secret).value_or("") : secret;
  if (!public_key && bytes.empty()) return fields.error("secret", "is not Base64");
  if (!public_key && bytes.size() < 32)
    fields.warn("secret", "is shorter than 32 bytes, and can be guessed from one token");
  try {
    keys = public_key ? KeySet::from_pem(public_key->content) : KeySet{{SigningKey{.secret = bytes}}};
  } catch (const Invalid& invalid) {
    return fields.error("public_key", invalid.what());
  }
  for (SigningKey& key : keys.keys) {
    if (!algorithm.empty() && !key.fits(algorithm)) fields.error("algorithm", "does not fit the key");
    key.algorithm = algorithm;
  }
}

void ConsumerOptions::describe(Fields& fields) {
  fields.allow_extensions();
  fields.add("plan", plan, Checked(checked_name), "For the `plans` of limits and of require.");
  fields.add("groups", groups, List{Checked(checked_name)}, "For the `groups` of require.");
  fields.add("api_keys", api_keys, List{ApiKeyFormat{{"key"}}},
             "Keys for the api_key filter, plain or as sha256:HEX.");
  fields.add("username", username, Checked(checked_name),
             "For the basic_auth filter. By default, the consumer's name.");
  fields.add("password", password, Secret{},
             "A crypt(3) hash for the basic_auth filter, as htpasswd -B makes.");
  fields.add("certificates", certificates, List{Text{}},
             "For the client_cert filter: a URI or DNS name of a certificate, or its CN.");
  fields.add("subjects", subjects, List{Object<SubjectOptions>{}}, "The tokens that are this consumer.");
  fields.add("token_keys", token_keys, List{Object<TokenKeyOptions>{}},
             "Keys with which it signs its own tokens, for a jwt filter with key_claim.");
  fields.add("headers", headers,
             Map{Checked(http::checked_settable_header), MaybeSecret{{true}, http::checked_header_value}},
             "What the consumer_headers filter tells the upstream of it.");
  if (!fields.checking()) return;

  at = fields.place().at;
  check_api_keys(fields);
  for (const auto& [name, value] : headers) http::hide_if_credential(fields, name, value);
  if (contains(username, ":")) fields.error("username", "cannot hold a colon");
  if (!username.empty() && password.empty()) fields.error("username", "needs a password");
  for (std::string& name : certificates) {
    name = net::PeerCertificate::normal_name(trim(name));
    for (const std::string_view label : {"cn=", "/cn=", "dns:", "uri:"}) {
      if (istarts_with(name, label))
        fields.warn("certificates",
                    fmt::format("takes the name alone, so \"{}\" matches no certificate", name));
    }
  }
  // Without the "$", any text would pass for a DES hash, and a plain password would never match.
  if (!password.empty() &&
      (!password.starts_with('$') || crypt_checksalt(password.c_str()) == CRYPT_SALT_INVALID))
    fields.error("password",
                 "is not a crypt(3) hash; make one with htpasswd -nB NAME, and give what follows the colon");
}

void ConsumerOptions::check_api_keys(Fields& fields) {
  for (ApiKeyOptions& options : api_keys) {
    options.key = std::string(trim(options.key));
    if (options.key.empty()) fields.warn("api_keys", "an empty key is skipped");
    http::note_if_unsendable(fields, "api_keys", options.key);
    if (!istarts_with(options.key, hashed)) continue;
    options.digest = digest_of_key(options.key);
    if (!options.digest) fields.error("api_keys", "sha256: takes 64 hexadecimal digits");
  }
}

}  // namespace tidegate::auth
