#pragma once

#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>

#include <openssl/types.h>

#include "tidegate/base/text.hpp"

namespace tidegate::net {

/// The certificates that an ACME authority has issued, and the answers to its challenges. They change while
/// the listeners serve. For any thread.
class IssuedCertificates {
 public:
  /// The ALPN protocol of RFC 8737.
  static constexpr std::string_view challenge_protocol = "acme-tls/1";

  struct Answers {
    /// TLS-ALPN-01's certificates, by name.
    TextMap<std::shared_ptr<SSL_CTX>> certificates;
    /// HTTP-01's key authorizations, by token.
    TextMap<std::string> key_authorizations;
  };

  /// Null removes it.
  void set(const std::string& name, std::shared_ptr<SSL_CTX> context);
  void set_answers(Answers answers);

  // These give null, or nothing, if there is none.
  std::shared_ptr<SSL_CTX> find(std::string_view name) const;
  std::shared_ptr<SSL_CTX> challenge_certificate(std::string_view name) const;
  std::optional<std::string> key_authorization(std::string_view token) const;

 private:
  mutable std::shared_mutex mutex_;
  TextMap<std::shared_ptr<SSL_CTX>> by_name_;
  Answers answers_;
};

}  // namespace tidegate::net
