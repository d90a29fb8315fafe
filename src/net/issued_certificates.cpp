#include "tidegate/net/issued_certificates.hpp"

#include <mutex>

namespace tidegate::net {

void IssuedCertificates::set(const std::string& name, std::shared_ptr<SSL_CTX> context) {
  const std::lock_guard lock(mutex_);
  if (context) {
    by_name_[name] = std::move(context);
  } else {
    by_name_.erase(name);
  }
}

void IssuedCertificates::set_answers(Answers answers) {
  const std::lock_guard lock(mutex_);
  answers_ = std::move(answers);
}

std::shared_ptr<SSL_CTX> IssuedCertificates::find(std::string_view name) const {
  const std::shared_lock lock(mutex_);
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : nullptr;
}

std::shared_ptr<SSL_CTX> IssuedCertificates::challenge_certificate(std::string_view name) const {
  const std::shared_lock lock(mutex_);
  const auto found = answers_.certificates.find(name);
  return found != answers_.certificates.end() ? found->second : nullptr;
}

std::optional<std::string> IssuedCertificates::key_authorization(std::string_view token) const {
  const std::shared_lock lock(mutex_);
  const auto found = answers_.key_authorizations.find(token);
  return found != answers_.key_authorizations.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace tidegate::net
