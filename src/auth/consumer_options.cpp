#include "tidegate/auth/consumer_options.hpp"

#include <crypt.h>
#include <fmt/format.h>
#include <openssl/crypto.h>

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

void ConsumerOptions::describe(Fields& fields) {
  fields.allow_extensions();
  fields.add("plan", plan, Checked(checked_name), "For the `plans` of limits and of require.");
  fields.add("groups", groups, List{Checked(checked_name)}, "For the `groups` of require.");
  fields.add("api_keys", api_keys, List{ApiKeyFormat{{"key"}}},
             "Keys for the api_key filter, plain or as sha256:HEX.");
  fields.add("password", password, Secret{},
             "A crypt(3) hash for the basic_auth filter, as htpasswd -B makes.");
  fields.add("certificates", certificates, List{Text{}},
             "For the client_cert filter: a URI or DNS name of a certificate, or its CN.");
  fields.add("subjects", subjects, List{Object<SubjectOptions>{}}, "The tokens that are this consumer.");
  if (!fields.checking()) return;

  at = fields.place().at;
  check_api_keys(fields);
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
    fields.error("password", "is not a crypt(3) hash; make one with htpasswd -nB");
}

void ConsumerOptions::check_api_keys(Fields& fields) {
  for (ApiKeyOptions& options : api_keys) {
    options.key = std::string(trim(options.key));
    if (options.key.empty()) fields.warn("api_keys", "an empty key is skipped");
    if (!istarts_with(options.key, hashed)) continue;
    options.digest = digest_of_key(options.key);
    if (!options.digest) fields.error("api_keys", "sha256: takes 64 hexadecimal digits");
  }
}

}  // namespace tidegate::auth
