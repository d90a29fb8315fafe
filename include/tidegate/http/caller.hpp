#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tidegate::http {

using Pairs = std::vector<std::pair<std::string_view, std::string_view>>;

/// The first value of the name.
std::optional<std::string_view> find_in(const Pairs& pairs, std::string_view name);

/// What a token says. The members of an object have dotted names.
struct Claims {
  /// Whether the claim is the value, or is a list that holds it.
  bool has(std::string_view claim, std::string_view value) const;
  bool has_any(std::string_view claim, const std::vector<std::string>& values) const;

  /// A list is joined by commas.
  Pairs texts;
  /// Each item of a list on its own.
  Pairs items;
};

/// Who sent a request, as an auth filter found. Empty text stands for "none".
struct Caller {
  /// Joined by commas. A comma in a name is escaped, so that one group cannot pass for two.
  std::string groups_text() const;
  /// As in "consumer acme, plan pro".
  std::string summary() const;
  /// For whom a later filter has found. The claims of an earlier token stay unless it brings its own.
  void replace_with(const Caller& found) {
    const Claims* earlier = claims;
    *this = found;
    if (claims == nullptr) claims = earlier;
  }

  std::string_view consumer;
  std::string_view plan;
  /// The id of an API key, or the name in a certificate.
  std::string_view credential;
  std::span<const std::string_view> groups;
  const Claims* claims = nullptr;
  /// Whether `consumer` is one of the config's, and not a name that a token or a certificate brought.
  bool is_listed = false;
  /// Only in a simulation: it would take a call to find out who it is.
  bool is_unknown = false;
};

}  // namespace tidegate::http
