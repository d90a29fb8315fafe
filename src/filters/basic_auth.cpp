#include "auth.hpp"
#include "tidegate/auth/base64.hpp"
#include "tidegate/auth/password_checker.hpp"
#include "tidegate/filters/make.hpp"

namespace tidegate::filters {

class BasicAuth final : public Filter {
 public:
  void describe(config::Fields& fields) override {
    fields.add("realm", realm_, config::Checked(checked_realm),
               "What a browser shows when it asks for the password.");
    allow_.describe(fields);
  }

  void prepare(Context& context) override {
    consumers_ = context.consumers;
    checker_ = context.state.keep<auth::PasswordChecker>("password checker");
    challenge_ = "Basic realm=\"" + realm_ + R"(", charset="UTF-8")";
    if (consumers_->passwords().empty())
      context.reader.warn(context.place, "no consumer has a password, so every request is refused");
  }

  Identity provided_identity() const override { return Identity::consumer; }
  bool is_as_strict_as(const Filter& other) const override {
    return allow_.is_within(dynamic_cast<const BasicAuth&>(other).allow_);
  }

  Verdict on_request(http::Exchange& exchange) const override {
    const std::optional<Login> login = read_login(exchange);
    if (!login) return challenge(exchange, challenge_, "no user and password");
    const bool known = login->user != nullptr && checker_->known_to_match(*login->hash, login->password);
    return known ? admit(exchange, *login->user) : Verdict::wait;
  }

  bool sets_own_deadline() const override { return true; }

  Task<Verdict> on_request_async(http::Exchange& exchange) const override {
    const Login login = read_login(exchange).value();
    std::optional<bool> matches;
    const net::Lifetime lifetime;
    const bool started = checker_->start(*login.hash, login.password, lifetime, [&](bool result) {
      matches = result;
      exchange.wake();
    });
    if (!started)
      co_return refuse(exchange, http::Reason::auth_unavailable,
                       "too many passwords are waiting to be checked");
    while (!matches) {
      if (exchange.stopped()) co_return refuse_stopped(exchange);

      co_await exchange.wait();
    }
    if (!*matches || login.user == nullptr)
      co_return challenge(exchange, challenge_, "a wrong user or password");
    co_return admit(exchange, *login.user);
  }

  Verdict simulate(http::Exchange& exchange, Simulation& simulation) const override {
    if (simulation.logged) return allow_.as_logged(exchange, simulation);
    const std::optional<Login> login = read_login(exchange);
    if (!login || login->user == nullptr) return challenge(exchange, challenge_, "no known user");
    // What stands in for a missing secret is no hash.
    const bool can_check = simulation.is_test && login->hash->starts_with('$');
    if (can_check && !auth::hashes_to(*login->hash, login->password))
      return challenge(exchange, challenge_, "a wrong user or password");
    simulation.detail = "consumer " + *login->user + (can_check ? "" : ", if the password is right");
    return admit(exchange, *login->user);
  }

 private:
  /// No header has this name, so an api_key filter on Authorization does not find it.
  static constexpr std::string_view removed_as = "authorization: basic";

  struct Login {
    /// Null if there is no such user. The hash is then another's, so that the refusal takes as long.
    const std::string* user;
    const std::string* hash;
    std::string password;
  };

  std::optional<Login> read_login(const http::Exchange& exchange) const {
    std::string_view encoded = http::credentials(exchange.request.headers, "Basic");
    if (encoded.empty())
      encoded = RemovedCredentials::find(exchange, RemovedCredentials::From::header, removed_as);
    const TextMap<std::string>& passwords = consumers_->passwords();
    const std::string decoded = auth::decode_base64(encoded).value_or("");
    // crypt(3) would stop at a zero byte.
    if (passwords.empty() || !contains(decoded, ":") || decoded.find('\0') != std::string::npos)
      return std::nullopt;
    std::string_view password = decoded;
    const auto found = passwords.find(take_until(password, ':'));
    if (found == passwords.end()) return Login{nullptr, &passwords.begin()->second, std::string(password)};
    return Login{&found->first, &found->second, std::string(password)};
  }

  Verdict admit(http::Exchange& exchange, const std::string& user) const {
    http::Headers& headers = exchange.request.headers;
    // Any other Authorization is one that a filter has since set for the upstream.
    if (const std::string_view encoded = http::credentials(headers, "Basic"); !encoded.empty()) {
      exchange.stripped_credentials.emplace_back("authorization", headers.get(http::Field::authorization));
      exchange.attach<RemovedCredentials>().entries.push_back(
          {RemovedCredentials::From::header, removed_as, encoded});
      headers.remove_any(http::set_of(http::Field::authorization));
    }
    return allow_.admit(exchange, user);
  }

  std::string realm_ = "tidegate";
  AllowList allow_;
  std::string challenge_;
  std::shared_ptr<const auth::Consumers> consumers_;
  std::shared_ptr<auth::PasswordChecker> checker_;
};

template std::shared_ptr<Filter> make<BasicAuth>();

}  // namespace tidegate::filters
