#pragma once

#include "tidegate/auth/key_set.hpp"
#include "tidegate/http/exchange.hpp"

namespace tidegate::auth {

/// A JWT whose signature is good.
class Token {
 public:
  static constexpr std::size_t max_size = 16 * 1024;

  struct Verified {
    /// Null if the token is refused.
    std::shared_ptr<const Token> token;
    std::string_view fault;
    bool key_unknown = false;
    /// A newer key set might pass it. A provider may replace a key that has no id, or keep the id.
    bool key_may_be_new = false;
  };

  static Verified verify(std::string_view compact, const KeySet& keys);
  /// Takes the signature for good. Only for a config's tests, whose keys may be out of reach.
  static Verified assume_signed(std::string_view compact);

  /// Whether the claim is the value, or is a list that holds it.
  bool has(std::string_view claim, std::string_view value) const;

  /// Roughly the bytes that its claims hold, which can be many times its length.
  std::size_t footprint() const;

  /// As text. A list is joined by commas, and the members of an object have dotted names.
  http::Pairs claims;
  std::string_view subject;
  /// In seconds since the epoch.
  std::optional<double> not_before;
  std::optional<double> expires;

 private:
  class Reader;

  static Verified from_payload(std::string_view payload_text);

  Arena text_;
  /// Each item of a list on its own.
  http::Pairs items_;
};

}  // namespace tidegate::auth
