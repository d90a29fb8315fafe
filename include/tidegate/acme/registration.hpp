#pragma once

#include "tidegate/acme/conversation.hpp"

namespace tidegate::acme {

/// Finds a key's account, or opens one, and brings its contact up to date.
class Registration final : public Conversation {
 public:
  Registration(const Options& options, Key key);

  /// Once it is done.
  const Account& account() const { return account_; }

 private:
  Step begin() override;
  Step on_success(const Reply& reply, const boost::json::value& body) override;
  std::optional<Step> recover(Failure& failure) override;

  Account account_;
  std::vector<std::string> contacts_;
  std::optional<ExternalAccount> external_account_;
};

}  // namespace tidegate::acme
