#include "tidegate/routing/sample_request.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/http/target.hpp"
#include "tidegate/net/address.hpp"

namespace tidegate::routing {

namespace {

std::string checked_url(std::string_view text) {
  http::Url::parse(text);
  return std::string(text);
}

std::string checked_client(std::string_view text) {
  if (!net::Ip::from(text)) throw config::Invalid(fmt::format("\"{}\" is not an IP address", text));
  return std::string(text);
}

std::string shell_word(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return is_alnum(c) || contains("%+,-./:=@_", {&c, 1}); }))
    return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return word + "'";
}

/// A query may hold a key.
struct TestUrl : config::MaybeSecret {
  static void dump(config::Dump& json, const std::string& url) {
    contains(url, "?") ? json.secret(url) : json.guarded(url);
  }
};

/// Any header may be the one that an api_key filter reads.
struct TestValue : config::MaybeSecret {
  static void dump(config::Dump& json, const std::string& value) { json.secret(value); }
};

}  // namespace

void SampleRequest::describe(config::Fields& fields) {
  using namespace config;
  fields.require("url", url, TestUrl{{{}, checked_url}}, "An http:// or https:// URL.");
  fields.add("method", method, Checked(http::checked_method), "The request's method.");
  fields.add("headers", headers,
             Map{Checked(http::checked_header_name), TestValue{{{true}, http::checked_header_value}}},
             "Its headers, by name.");
  fields.add("listener", listener, Reference("listener"),
             "By default, the one on the URL's port, or else the first.");
  fields.add("client", client, Checked(checked_client), "The address that it comes from.");
  fields.add("certificate", certificate, Text{},
             "A name in its client certificate, which is taken as verified.");
  fields.add("body", body, TestValue{{{true}}}, "Its body, for a script that reads it.");
}

std::string SampleRequest::text() const {
  std::string line = method + " " + shell_word(url);
  for (const auto& [name, value] : headers) line += " -H " + shell_word(fmt::format("{}: {}", name, value));
  if (!listener.empty()) line += " --listener " + shell_word(listener);
  if (client != SampleRequest().client) line += " --client " + client;
  if (!certificate.empty()) line += " --certificate " + shell_word(certificate);
  return line;
}

}  // namespace tidegate::routing
