#pragma once

#include "tidegate/auth/token.hpp"
#include "tidegate/http_client/client.hpp"

namespace tidegate::auth {

/// A server that says what tokens are worth, by RFC 7662.
struct IntrospectionServer {
  http_client::Request request_for(std::string_view token) const;

  http::Url url;
  std::string client_id;
  std::string client_secret;
  net::TlsClientOptions tls;
  Duration timeout = 5s;
};

/// What became of asking about one token.
struct Introspection {
  enum class Result { active, inactive, failed };
  static constexpr std::array<std::string_view, 3> result_names = {"active", "inactive", "failed"};

  static Introspection of(const http_client::Response& response);

  Result result = Result::failed;
  /// Why it is not active.
  std::string detail;
  /// Null unless it is active.
  std::shared_ptr<const Token> token;
};

}  // namespace tidegate::auth
