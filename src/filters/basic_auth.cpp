#include "consumer_filter.hpp"
#include "tidegate/auth/password_checker.hpp"
#include "tidegate/filters/make.hpp"
#include "tidegate/net/base64.hpp"

namespace tidegate::filters {

using Result = Check::Result;

namespace {

std::string checked_realm(std::string_view realm) {
  if (realm.find_first_of("\"\\") != std::string_view::npos)
    throw config::Invalid("cannot hold quotes or backslashes");
  return http::checked_header_value(realm);
}

}  // namespace

class BasicAuth final : public ConsumerFilter {
 public:
  void describe(config::Fields& fields) override {
    fields.add("realm", realm_, config::Checked(checked_realm),
               "What a browser shows when it asks for the password.");
    describe_allow(fields);
    fields.add("forward", forward_, config::Boolean{}, "Whether the upstream gets the Authorization header.");
    describe_optional(fields);
  }

  void prepare(Context& context) override {
    ConsumerFilter::prepare(context);
    checker_ = context.state.keep<auth::PasswordChecker>("password checker");
    challenge_ = "Basic realm=\"" + realm_ + R"(", charset="UTF-8")";
    places_.add(CredentialPlace::From::header, "Authorization", "Basic");
    if (consumers_->logins().empty())
      context.reader.warn(context.place, "no consumer has a password, so every request is refused");
  }

  Check verify(http::Exchange& exchange) const override {
    const Login login = read_login(exchange);
    if (login.hash == nullptr) return without_login(login);
    const bool known = login.user != nullptr && checker_->known_to_match(*login.hash, login.password);
    return known ? result_of(login, true) : Check{Result::pending};
  }

  Task<Check> verify_async(http::Exchange& exchange) const override {
    const Login login = read_login(exchange);
    std::optional<bool> matches;
    const net::Lifetime lifetime;
    const bool started = checker_->start(*login.hash, login.password, lifetime, [&](bool result) {
      matches = result;
      exchange.wake();
    });
    if (!started) co_return Check{Result::unavailable, "too many passwords are waiting to be checked"};
    while (!matches && !exchange.stopped()) co_await exchange.wait();
    co_return result_of(login, matches.value_or(false));
  }

  Check verify_offline(http::Exchange& exchange, Simulation& simulation) const override {
    const Login login = read_login(exchange);
    if (login.user == nullptr) return without_login(login, "no known user");
    // What stands in for a missing secret is no hash.
    const bool can_check = simulation.is_test && login.hash->starts_with('$');
    if (!can_check) simulation.detail = "if the password is right";
    return result_of(login, !can_check || auth::hashes_to(*login.hash, login.password));
  }

  Verdict admit(http::Exchange& exchange, const Check& check) const override {
    if (forward_) {
      places_.forward(exchange, check.credential);
    } else if (!check.credential.was_removed) {
      exchange.stripped_credentials.emplace_back("authorization", check.credential.whole);
      places_.remove(exchange);
    }
    return ConsumerFilter::admit(exchange, check);
  }

 private:
  struct Login {
    Credential credential;
    /// Null if there is no such user. The hash is then another's, so that the refusal takes as long.
    const auth::Consumer* user = nullptr;
    /// Null if there is nothing to check.
    const std::string* hash = nullptr;
    std::string password = {};
  };

  Login read_login(const http::Exchange& exchange) const {
    const Credential credential = places_.find(exchange);
    const TextMap<auth::Consumers::Login>& logins = consumers_->logins();
    const std::string decoded = net::decode_base64(credential.value).value_or("");
    // crypt(3) would stop at a zero byte.
    if (logins.empty() || !contains(decoded, ":") || decoded.find('\0') != std::string::npos)
      return {credential};
    std::string_view password = decoded;
    const auto found = logins.find(take_until(password, ':'));
    if (found == logins.end())
      return {credential, nullptr, &logins.begin()->second.password_hash, std::string(password)};
    return {credential, &found->second.consumer, &found->second.password_hash, std::string(password)};
  }

  Check without_login(const Login& login, std::string_view detail = "no user and password") const {
    return {login.credential.place == nullptr ? Result::absent : Result::wrong, detail, challenge_};
  }

  Check result_of(const Login& login, bool matches) const {
    if (!matches || login.user == nullptr) return {Result::wrong, "a wrong user or password", challenge_};
    return {Result::verified, {}, {}, login.credential, login.user->caller()};
  }

  std::string realm_ = "tidegate";
  bool forward_ = false;
  std::string challenge_;
  std::shared_ptr<auth::PasswordChecker> checker_;
};

template std::shared_ptr<Filter> make<BasicAuth>();

}  // namespace tidegate::filters
