#pragma once

#include "credential_places.hpp"
#include "tidegate/filters/filter.hpp"

namespace tidegate::filters {

/// What an auth filter makes of a request.
struct Check {
  enum class Result {
    /// The request has no credential of this kind.
    absent,
    wrong,
    /// The service that decides sends the client elsewhere, as to a login page.
    redirected,
    /// It could not be checked.
    unavailable,
    /// The result comes from `verify_async`.
    pending,
    verified,
  };

  Result result = Result::absent;
  /// Why it is not verified. The views last as long as the exchange.
  std::string_view detail = {};
  /// The value of WWW-Authenticate, if any.
  std::string_view challenge = {};
  Credential credential = {};
  http::Caller caller = {};
};

/// A filter that finds out who calls. Verifying changes nothing in the request, so that `any_of` can try one
/// after another.
class AuthFilter : public Filter {
 public:
  virtual Check verify(http::Exchange& exchange) const = 0;
  /// After `verify` has given `pending`. Its result does not count if the exchange is stopped.
  virtual Task<Check> verify_async(http::Exchange& exchange) const { co_return verify(exchange); }
  /// Contacts nothing, and notes in the simulation what it assumes.
  virtual Check verify_offline(http::Exchange& exchange, Simulation& /*simulation*/) const {
    return verify(exchange);
  }
  /// Takes on a verified caller, who may still be forbidden.
  virtual Verdict admit(http::Exchange& exchange, const Check& check) const = 0;
  /// Notes the credential, and then admits.
  Verdict accept(http::Exchange& exchange, const Check& check) const;
  virtual Verdict reject(http::Exchange& exchange, const Check& check) const;
  /// For a request that goes on without this filter's word.
  virtual void remove_credentials(http::Exchange& exchange, const Credential& kept) const {
    places_.remove(exchange, kept);
  }
  /// For a replay: repeats a logged reply that may have been a service's, and says whether it did.
  virtual bool replay_relayed(http::Exchange& /*exchange*/, const Simulation& /*simulation*/) const {
    return false;
  }

  Verdict on_request(http::Exchange& exchange) const final { return conclude(exchange, verify(exchange)); }
  Task<Verdict> on_request_async(http::Exchange& exchange) const final;
  Verdict simulate(http::Exchange& exchange, Simulation& simulation) const override;
  bool sets_own_deadline() const final { return true; }
  bool authenticates() const final { return !is_optional; }
  CacheImpact cache_impact() const final { return {.controls_access = true}; }
  Identity provided_identity() const override { return Identity::consumer; }

  bool is_optional = false;

 protected:
  void describe_optional(config::Fields& fields);
  /// What a verified caller has shown, for a cache to keep replies apart by. Empty if that is not known.
  virtual std::string_view proof_in(const http::Exchange& /*exchange*/, const Check& check) const {
    return check.credential.whole;
  }
  /// For a replayed request whose line in the log names a consumer.
  virtual Verdict admit_logged(http::Exchange& exchange, Simulation& simulation) const = 0;

  CredentialPlaces places_;

 private:
  Verdict conclude(http::Exchange& exchange, const Check& check) const;
};

/// For a replay: gives the logged consumer the plan and the groups that it has in this config.
void look_up_logged_caller(http::Exchange& exchange, const auth::Consumers& consumers);
/// For a replayed request whose line in the log names no consumer.
Verdict replay_without_consumer(http::Exchange& exchange, Simulation& simulation, bool is_optional);
/// For a simulated request that has passed.
void describe_caller(const http::Exchange& exchange, Simulation& simulation);

/// For lists in which an empty one allows all: whether the first allows nothing that the second does not.
bool is_narrower(const std::vector<std::string>& list, const std::vector<std::string>& other);
/// Whether the first has every entry of the second.
bool includes_all(const std::vector<std::string>& list, const std::vector<std::string>& other);

/// Refuses a known caller. One with a token is told that it needs a better one, as RFC 6750 asks.
Verdict forbid(http::Exchange& exchange, std::string_view detail);

}  // namespace tidegate::filters
