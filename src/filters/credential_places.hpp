#pragma once

#include <string>
#include <vector>

#include "tidegate/filters/context.hpp"
#include "tidegate/http/exchange.hpp"

namespace tidegate::filters {

/// A part of a request that may hold a credential.
struct CredentialPlace {
  using From = http::Attribute::Kind;

  /// A header, a query parameter or a cookie.
  From from;
  std::string name;
  /// What must stand before the credential in a header, if anything.
  std::string scheme = {};
  /// How removed credentials and keys know the place.
  std::string key = from == From::header ? lowercase(name) : name;
};

/// What a request has in one place.
struct Credential {
  /// Null if the request has none.
  const CredentialPlace* place = nullptr;
  /// Empty if it is malformed.
  std::string_view value;
  /// With its scheme.
  std::string_view whole;
  /// Whether an earlier filter has taken it out of the request.
  bool was_removed = false;
};

/// Where an auth filter looks, in order.
class CredentialPlaces {
 public:
  /// Does nothing for an empty name.
  void add(CredentialPlace::From from, const std::string& name, const std::string& scheme = {});
  void hide_in_log(Context& context) const;

  /// Looks in the request, and then among what earlier filters have removed.
  Credential find(const http::Exchange& exchange) const;
  Credential find_in(const http::Request& request) const;
  /// Leaves the request with nothing in these places but `kept`, which may be another filter's.
  void remove(http::Exchange& exchange, const Credential& kept = {}) const;
  /// Leaves the request with this credential, and no other in these places.
  void forward(http::Exchange& exchange, const Credential& credential) const;

 private:
  std::vector<CredentialPlace> places_;
};

}  // namespace tidegate::filters
