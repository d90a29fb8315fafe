#pragma once

#include "tidegate/acme/key.hpp"
#include "tidegate/acme/options.hpp"

namespace tidegate::acme {

// Flattened JSON Web Signatures (RFC 7515).

/// Without an account's URL, it carries the public key.
std::string signed_request(const Key& key, std::string_view account_url, std::string_view nonce,
                           std::string_view url, std::string_view payload);

std::string external_account_binding(const ExternalAccount& account, const Key& key, std::string_view url);

}  // namespace tidegate::acme
