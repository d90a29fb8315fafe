#include "credential_places.hpp"

#include <algorithm>

#include "tidegate/http/field_syntax.hpp"
#include "tidegate/http/target.hpp"

namespace tidegate::filters {

using From = CredentialPlace::From;

namespace {

/// What filters have taken out of a request, for a later one that looks in the same place.
struct RemovedCredentials final : http::Exchange::Attachment {
  void reset() override { entries.clear(); }

  std::vector<Credential> entries;
};

bool is_same(const CredentialPlace& place, const CredentialPlace* other) {
  return other != nullptr && place.from == other->from && place.key == other->key;
}

Credential parse(const CredentialPlace& place, std::string_view whole) {
  if (whole.empty() || !istarts_with(whole, place.scheme)) return {};
  if (place.scheme.empty()) return {&place, whole, whole};
  const std::string_view rest = whole.substr(place.scheme.size());
  if (rest.starts_with(' ')) return {&place, trim(rest), whole};
  // A backend might take "Bearer<tab>x" for a credential, so it does not count as none.
  return http::token_length(rest) == 0 ? Credential{&place, {}, whole} : Credential{};
}

Credential read_header(const CredentialPlace& place, const http::Headers& headers) {
  // Cookies are never removed wholesale, so an empty line must not hide the next.
  if (place.scheme.empty() && place.key != "cookie")
    return parse(place, headers.find(place.name).value_or(""));
  Credential found;
  int count = 0;
  for (const http::Header& header : headers) {
    if (!iequals(header.name, place.name)) continue;
    ++count;
    if (found.place == nullptr) found = parse(place, header.value);
  }
  // A backend might read the other one.
  if (count > 1) found.value = {};
  return found;
}

Credential read(const CredentialPlace& place, const http::Request& request) {
  if (place.from == From::header) return read_header(place, request.headers);
  return parse(
      place, (place.from == From::query ? http::query_value(request.query(), place.name, request.headers.text)
                                        : http::cookie_value(request.headers, place.name))
                 .value_or(""));
}

/// Removes each other value of the place, since a backend might read the last.
void keep_only(http::Request& request, const CredentialPlace& place, std::string_view kept) {
  if (place.from == From::cookie) return http::remove_cookie(request.headers, place.name, kept);
  if (place.from == From::query) {
    request.target = http::keep_first_query_value(request.target, place.name, request.headers.text);
  } else if (place.scheme.empty() && place.key != "cookie") {
    request.headers.set_borrowed(place.name, kept);
  }
}

void erase(http::Request& request, const CredentialPlace& place, bool holds_credential) {
  if (place.from == From::cookie) return http::remove_cookie(request.headers, place.name);
  if (place.from == From::query) {
    request.target =
        http::replace_query_value(request.target, place.name, std::nullopt, request.headers.text);
  } else if (holds_credential || place.scheme.empty()) {
    request.headers.remove(place.name);
  }
}

void put_back(http::Request& request, const Credential& credential) {
  const CredentialPlace& place = *credential.place;
  http::Headers& headers = request.headers;
  if (place.from == From::query) {
    request.target =
        headers.text.join({request.target, contains(request.target, "?") ? "&" : "?",
                           http::percent_encode(place.name), "=", http::percent_encode(credential.whole)});
  } else if (place.from == From::cookie) {
    const std::string_view others = headers.get(http::Field::cookie);
    headers.set("Cookie",
                headers.text.join({others, others.empty() ? "" : "; ", place.name, "=", credential.whole}));
  } else if (!headers.find(place.name)) {
    // One that is there has since been set for the upstream.
    headers.add(place.name, credential.whole);
  }
}

}  // namespace

void CredentialPlaces::add(From from, const std::string& name, const std::string& scheme) {
  if (!name.empty()) places_.push_back({from, name, scheme});
}

void CredentialPlaces::hide_in_log(Context& context) const {
  for (const CredentialPlace& place : places_) {
    if (place.from == From::header) context.secret_headers.insert(place.key);
    if (place.from == From::query) context.secret_parameters.push_back(place.key);
    if (place.from == From::cookie) {
      context.secret_cookies.insert(place.key);
      context.secret_headers.insert("cookie");
    }
  }
}

Credential CredentialPlaces::find_in(const http::Request& request) const {
  for (const CredentialPlace& place : places_) {
    if (const Credential found = read(place, request); found.place != nullptr) return found;
  }
  return {};
}

Credential CredentialPlaces::find(const http::Exchange& exchange) const {
  Credential found = find_in(exchange.request);
  const auto* removed = found.place == nullptr ? exchange.attached<RemovedCredentials>() : nullptr;
  if (removed == nullptr) return found;
  for (const CredentialPlace& place : places_) {
    for (const Credential& entry : removed->entries) {
      if (!is_same(place, entry.place)) continue;
      found = parse(place, entry.whole);
      if (found.place == nullptr) continue;
      if (entry.value.empty()) found.value = {};
      found.was_removed = true;
      return found;
    }
  }
  return {};
}

void CredentialPlaces::remove(http::Exchange& exchange, const Credential& kept) const {
  for (const CredentialPlace& place : places_) {
    if (!kept.was_removed && is_same(place, kept.place)) {
      keep_only(exchange.request, place, kept.whole);
    } else if (place.from != From::header || place.key != "cookie") {
      const Credential found = read(place, exchange.request);
      if (found.place != nullptr) exchange.attach<RemovedCredentials>().entries.push_back(found);
      erase(exchange.request, place, found.place != nullptr);
    }
  }
}

void CredentialPlaces::forward(http::Exchange& exchange, const Credential& credential) const {
  remove(exchange, credential);
  if (credential.was_removed) put_back(exchange.request, credential);
}

}  // namespace tidegate::filters
