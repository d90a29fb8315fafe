#pragma once

#include "auth_filter.hpp"
#include "tidegate/auth/token.hpp"

namespace tidegate::filters {

/// An auth filter for bearer tokens: where they are, what their claims must say, and whom they stand for.
class TokenFilter : public AuthFilter {
 public:
  void prepare(Context& context) override;
  Verdict admit(http::Exchange& exchange, const Check& check) const override;
  Identity provided_identity() const override { return Identity::claims; }
  CallerOrigins origins() const override;
  bool is_as_strict_as(const Filter& other) const override;

 protected:
  void describe_token(config::Fields& fields);
  Verdict admit_logged(http::Exchange& exchange, Simulation& simulation) const override;

  /// For a credential that has no value.
  static Check without_token(const Credential& credential);
  static Check bad_token(std::string_view fault);
  /// For a token that is known to be genuine.
  Check check_claims(http::Exchange& exchange, const Credential& credential,
                     std::shared_ptr<const auth::Token> token) const;
  bool accepts_issuer_of(const auth::Token& token) const;

  virtual bool verifies_issuer() const { return !issuers_.empty(); }
  virtual std::string_view subject_of(const auth::Token& token) const { return token.subject; }

  std::vector<std::string> issuers_;
  std::vector<std::string> audiences_;
  Duration leeway_{};
  std::shared_ptr<const auth::Consumers> consumers_;

 private:
  struct Held;

  std::string_view fault_in(const auth::Token& token) const;
  http::Caller caller_of(http::Exchange& exchange, const auth::Token& token, Held& held) const;

  config::Named<std::string> required_;
  std::string header_ = "Authorization";
  std::string cookie_;
  std::string query_;
  std::string plan_claim_;
  std::string groups_claim_;
  std::string consumer_prefix_;
  std::vector<std::string> needed_claims_;
  std::optional<Duration> max_lifetime_;
};

}  // namespace tidegate::filters
