#include "tidegate/acme/options.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/net/base64.hpp"

namespace tidegate::acme {

namespace {

std::string checked_email(std::string_view text) {
  const std::size_t at = text.find('@');
  // These would mean something else in a mailto: URL.
  const bool is_plain = std::ranges::none_of(text, [](char c) {
    return is_control(c) || contains(" ,:?<>", {&c, 1});
  });
  if (!is_plain || at == 0 || at == std::string_view::npos || at != text.rfind('@') || text.ends_with('@'))
    throw config::Invalid(fmt::format("\"{}\" is not one address, such as ops@example.com", text));
  return std::string(text);
}

}  // namespace

void ExternalAccount::describe(config::Fields& fields) {
  fields.require("key_id", key_id, config::Text{}, "The key identifier that the authority gave.");
  fields.require("key", key, config::Secret{}, "The HMAC key that it gave, in base64.");
  if (!fields.checking()) return;
  key = std::string(trim(key));
  if (!fields.is_assumed("key") && net::decode_base64(key).value_or("").empty())
    fields.error("key", "is not base64; give it as the authority did");
}

void Options::describe(config::Fields& fields) {
  using namespace config;
  fields.add("directory", directory, Parsed<http::Url>{},
             "The authority's directory. The default is Let's Encrypt's.");
  fields.add("email", email, Checked(checked_email), "The account's contact.");
  fields.require("agree_to_terms", agree_to_terms, Boolean{},
                 "Must be true: you accept the authority's terms of service.");
  fields.add("storage", storage, Text{}, "A folder for keys and certificates, or redis for a fleet.");
  fields.add("challenges", challenges, non_empty_list(Choice{challenge_names}),
             "Those to try, in this order. The default is each that a listener can answer.");
  fields.add("eab", eab, Optional{Object<ExternalAccount>{}},
             "External account binding, for an authority that asks for it.");
  fields.add("tls", tls, Optional{Object<net::TlsClientOptions>{}},
             "For an authority that the system does not trust.");
  if (!fields.checking()) return;
  if (!agree_to_terms)
    fields.error("agree_to_terms", "must be true, since an authority issues nothing otherwise");
  if (!directory.tls) fields.error("directory", "must be an https:// URL");
  if (contains(storage, "://"))
    fields.error("storage", "takes a folder, or the word redis for the top-level redis");
  if (!iequals(trim(storage), "redis")) folder = fields.reader().resolve(storage, fields.place().at);
}

}  // namespace tidegate::acme
