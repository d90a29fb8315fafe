#pragma once

#include <string>
#include <string_view>

#include "tidegate/cache/heap.hpp"
#include "tidegate/http/headers.hpp"

namespace tidegate::cache {

/// Who asks, as far as replies are kept apart by it.
struct Caller {
  enum class Proof : std::uint8_t {
    /// It has no credential, or `digest` covers all that it has.
    known,
    /// It has an Authorization that only the upstream checks.
    unverified,
    /// It was identified by something that the gateway cannot name.
    unknown,
  };

  /// Of its credentials, and of what filters have told the upstream about it. Empty if there is neither.
  std::string_view digest;
  Proof proof = Proof::known;
  /// The query parameter that held a credential, which is no part of the URL.
  std::string_view credential_parameter = {};
};

/// Which requests for its URL a reply serves (RFC 9111, sections 3.5 and 4.1).
struct Selector {
  enum class Audience : std::uint8_t {
    same_caller,
    /// Also whoever has an Authorization that only the upstream checks, as must-revalidate allows.
    same_caller_or_unverified,
    everyone,
  };

  static Selector of(const http::Headers& response, Audience audience);
  bool operator==(const Selector&) const = default;

  void add(std::string_view name);
  bool has(std::string_view name) const;
  bool admits(const Caller& caller) const;
  /// Appends what tells this request's variant from the others.
  void append_variant(std::string& key, const http::Headers& request, const Caller& caller) const;

  Audience audience = Audience::same_caller;
  /// Of request headers, in lower case, each with a comma after it.
  StoredText names;
  /// Whether it also goes by each header that is named like a credential.
  bool has_credentials = false;
};

/// Appends a part of a key, so that no two lists of parts give one key.
void append_part(std::string& key, std::string_view part);

/// Appends all that a backend might read as that header. The name is in lower case.
void append_header(std::string& key, const http::Headers& request, std::string_view name);

}  // namespace tidegate::cache
