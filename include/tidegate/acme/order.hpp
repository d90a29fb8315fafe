#pragma once

#include "tidegate/acme/certificate.hpp"
#include "tidegate/acme/conversation.hpp"

namespace tidegate::acme {

/// Gets a certificate for one name, with a new key.
class Order final : public Conversation {
 public:
  /// For all of its pauses together.
  static constexpr Duration max_wait = 5min;

  struct Wish {
    std::string name;
    /// The first that the authority offers is answered.
    std::vector<ChallengeType> challenges;
    /// The id of the certificate that it renews, or empty text.
    std::string replaces;
  };

  Order(std::string directory_url, Account account, Wish wish)
      : Conversation(std::move(directory_url)), account_(std::move(account)), wish_(std::move(wish)) {}

  /// Once it is done.
  const Certificate& certificate() const { return certificate_; }
  /// Nothing if it has answered none.
  std::optional<ChallengeType> challenge() const { return challenge_; }
  /// Whether a certificate may have been issued, which uses up the authority's allowance for the name.
  bool has_sent_request() const { return has_sent_request_; }

 private:
  /// What the next reply holds.
  enum class Stage { new_order, order, authorization, challenge, finalized_order, chain };

  Step begin() override;
  Step on_success(const Reply& reply, const boost::json::value& body) override;
  std::optional<Step> recover(Failure& failure) override;

  Step take_order(const Reply& reply, const boost::json::value& order);
  Step take_authorization(const Reply& reply, const boost::json::value& authorization);
  Step answer_challenge(const boost::json::value& authorization);
  Step take_chain(const std::string& chain);
  Step ask(Stage stage, std::string_view url, std::string payload = {});
  Step ask_later(Stage stage, std::string_view url, std::optional<Duration> advised);
  Pause pause(std::optional<Duration> advised);

  const Account account_;
  Wish wish_;
  const Key key_ = Key::generate();
  Stage stage_ = Stage::new_order;
  std::string order_url_;
  std::string authorization_url_;
  std::optional<ChallengeType> challenge_;
  std::vector<std::string> valid_authorizations_;
  bool has_sent_request_ = false;
  int outages_ = 0;
  Duration waited_{};
  Certificate certificate_;
};

}  // namespace tidegate::acme
