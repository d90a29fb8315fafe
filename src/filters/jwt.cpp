

#include "tidegate/auth/consumers.hpp"
#include "tidegate/auth/key_source.hpp"
#include "tidegate/auth/token.hpp"
#include "tidegate/filters/make.hpp"
#include "tidegate/net/worker.hpp"
#include "token_filter.hpp"

namespace tidegate::filters {

using Result = Check::Result;

namespace {

/// One worker's tokens with a good signature. A new one replaces the one in its place.
struct TokenCache {
  struct Entry {
    std::string compact;
    /// Of the keys that passed it, so that a removed key's tokens are not found.
    std::uint64_t version = 0;
    std::shared_ptr<const auth::Token> token;
    /// With `key_claim`, the key that passed it.
    const auth::Consumers::TokenKey* key = nullptr;
  };

  Entry& place_of(std::string_view compact, std::uint64_t version) {
    return entries[hash64(compact, seed + version) % entries.size()];
  }

  const std::uint64_t seed = random_seed();
  std::array<Entry, 16384> entries;
};
constexpr std::size_t max_cached_size = 12 * 1024;
constexpr Duration max_fetch_wait = 6s;

}  // namespace

class Jwt final : public TokenFilter {
 public:
  Jwt() { leeway_ = 30s; }

  void describe(config::Fields& fields) override {
    using namespace config;
    fields.add("jwks_url", jwks_url_, Optional{Parsed<http::Url>{}}, "Where to fetch the keys.");
    fields.add("discover", discover_, Optional{Parsed<http::Url>{}},
               "An OpenID provider, whose metadata gives the issuer and the keys.");
    if (!fields.dumping() || url())
      fields.add("jwks_refresh", refresh_, Span{1s}, "How often to fetch them.");
    fields.add("tls", tls_, Optional{Object<net::TlsClientOptions>{}},
               "Whom to trust for an https:// jwks_url or discover.");
    fields.add("jwks_file", jwks_file_, Optional{FileFormat{}}, "A file with a JWKS.");
    fields.add("public_key", public_key_, Optional{auth::PublicKeyFormat{}},
               "A public key or certificate in PEM, or its file.");
    fields.add("secret", secret_, Secret{}, "The shared secret of HS256, HS384 and HS512.");
    fields.add("key_claim", key_claim_, Text{},
               "The claim, or member of the header, that names one of the consumers' token_keys.");
    describe_token(fields);
    if (fields.checking()) check(fields);
  }

  void prepare(Context& context) override {
    TokenFilter::prepare(context);
    if (!key_claim_.empty() && consumers_->token_keys().empty())
      context.reader.warn(context.place, "no consumer has token_keys, so every request is refused");
    if (!url()) return;
    using Target = auth::KeySource::Target;
    const Target target = jwks_url_ ? Target::jwks : issuers_.empty() ? Target::issuer : Target::provider;
    const net::TlsClientOptions tls = tls_.value_or(net::TlsClientOptions{});
    const config::Document& document = context.reader.document_at(context.place.at);
    const std::string name = fmt::format("jwks {} {} {} {}", static_cast<int>(target), url()->text(),
                                         tls.fingerprint(), document.is_confined ? document.name : "");
    source_ = context.state.keep<auth::KeySource>(name, *url(), tls, target, document.is_confined);
    if (context.refresh_intervals.try_emplace(name, refresh_).first->second != refresh_)
      context.error("jwks_refresh", fmt::format("differs from that of another jwt filter with this {}",
                                                jwks_url_ ? "jwks_url" : "discover"));
    context.state.on_commit.emplace_back(
        [source = source_, refresh = refresh_] { source->set_refresh(refresh); });
  }

  bool is_as_strict_as(const Filter& other) const override {
    // A new key from the same source is a rotation.
    const auto source_of = [](const Jwt& jwt) {
      return jwt.url()                ? jwt.url()->text()
             : jwt.jwks_file_         ? "jwks_file"
             : jwt.public_key_        ? "public_key"
             : jwt.key_claim_.empty() ? "secret"
                                      : "key_claim";
    };
    return source_of(*this) == source_of(dynamic_cast<const Jwt&>(other)) &&
           TokenFilter::is_as_strict_as(other);
  }

  CallerOrigins origins() const override {
    return key_claim_.empty() ? TokenFilter::origins() : CallerOrigins{.consumers = true};
  }

  Check verify(http::Exchange& exchange) const override { return check_token(exchange, true); }

  Task<Check> verify_async(http::Exchange& exchange) const override {
    const net::Event::Subscription fetched(source_->fetched(), exchange);
    const std::uint64_t fetches = source_->fetches();
    const Time deadline = source_->fetch_again() ? net::now() + max_fetch_wait : net::now();
    while (source_->fetches() == fetches && net::now() < deadline && !exchange.stopped())
      co_await exchange.wait(deadline);
    const Credential credential = places_.find(exchange);
    auth::Token::Verified verified = check_signature(credential.value);
    if (verified.key_unknown && (source_->failing() || source_->keys()->keys.empty()))
      co_return Check{Result::unavailable,
                      source_->failing() ? "the JWKS cannot be fetched" : "the JWKS has no key"};
    co_return result_of(exchange, credential, std::move(verified));
  }

  Check verify_offline(http::Exchange& exchange, Simulation& simulation) const override {
    const Check check = check_token(exchange, false);
    if (check.result != Result::pending) return check;
    if (!simulation.is_test)
      simulation.detail = lacks_key_ ? "the key is missing, so the token is assumed valid"
                                     : "the token's key would be fetched";
    const Credential credential = places_.find(exchange);
    return result_of(exchange, credential, auth::Token::assume_signed(credential.value));
  }

 private:
  const std::optional<http::Url>& url() const { return jwks_url_ ? jwks_url_ : discover_; }
  bool verifies_issuer() const override {
    return discover_ || !key_claim_.empty() || TokenFilter::verifies_issuer();
  }

  void check(config::Fields& fields) {
    fields.exactly_one_of({"jwks_url", "discover", "jwks_file", "public_key", "secret", "key_claim"});
    for (const std::string_view key : {"plan_claim", "groups_claim", "consumer_prefix"}) {
      if (!key_claim_.empty() && fields.has(key))
        fields.error(key, "has no effect with key_claim, since the key's consumer is the caller");
    }
    if (fields.has("jwks_refresh") && !url()) fields.error("jwks_refresh", "needs jwks_url or discover");
    if (tls_ && !(url() && url()->tls)) fields.error("tls", "needs an https:// jwks_url or discover");
    if (!secret_.empty() && secret_.size() < 32)
      fields.warn("secret", "is shorter than 32 bytes, and can be guessed from one token");
    if (jwks_url_ && issuers_.empty() && audiences_.empty())
      fields.note("jwks_url",
                  "any token of this provider passes, even one made for another application; add issuer and "
                  "audience");
    if (discover_ && audiences_.empty())
      fields.note("discover",
                  "any token of this provider passes, even one made for another application; add audience");
    if (!fields.checking() || url()) return;
    lacks_key_ =
        fields.is_assumed("jwks_file") || fields.is_assumed("public_key") || fields.is_assumed("secret");
    if (lacks_key_ || !key_claim_.empty()) {
      source_ = std::make_shared<auth::KeySource>(auth::KeySet{});
      return;
    }
    try {
      source_ = std::make_shared<auth::KeySource>(
          jwks_file_    ? auth::KeySet::from_jwks(jwks_file_->content, false)
          : public_key_ ? auth::KeySet::from_pem(public_key_->content)
                        : auth::KeySet{{auth::SigningKey{.secret = secret_}}});
      if (source_->keys()->keys.empty())
        fields.note("jwks_file", fmt::format("every token is refused: {}; list a key for signatures",
                                             source_->keys()->why_empty()));
    } catch (const config::Invalid& invalid) {
      fields.error(jwks_file_ ? "jwks_file" : "public_key",
                   fmt::format("{} {}", (jwks_file_ ? jwks_file_ : public_key_)->path, invalid.what()));
    }
  }

  Check check_token(http::Exchange& exchange, bool refetch_on_bad_signature) const {
    const Credential credential = places_.find(exchange);
    if (credential.value.empty()) return without_token(credential);
    if (!key_claim_.empty()) return check_own_token(exchange, credential);
    auth::Token::Verified verified = check_signature(credential.value);
    const bool asks_again =
        verified.key_unknown || (refetch_on_bad_signature && verified.key_may_be_new && !source_->failing());
    if (!asks_again || !(url() || lacks_key_)) return result_of(exchange, credential, std::move(verified));
    // The tokens of another provider, as in any_of, must not each wait for a fetch.
    const auto unverified = auth::Token::assume_signed(credential.value).token;
    const bool is_foreign =
        unverified && !(accepts_issuer_of(*unverified) && is_from(*source_->keys(), *unverified));
    return is_foreign ? bad_token("the token's issuer is wrong") : Check{Result::pending};
  }

  static bool is_from(const auth::KeySet& keys, const auth::Token& token) {
    return keys.issuer.empty() || keys.issuer == token.issuer;
  }

  /// For a token that a consumer has signed.
  Check check_own_token(http::Exchange& exchange, const Credential& credential) const {
    const TokenCache::Entry* cached = find_cached(credential.value);
    const auth::Consumers::TokenKey* key = cached != nullptr ? cached->key : nullptr;
    if (key == nullptr) {
      const auto found = consumers_->token_keys().find(auth::Token::key_id(credential.value, key_claim_));
      if (found == consumers_->token_keys().end()) return bad_token("the token names no consumer's key");
      key = &found->second;
    }
    // A key is missing only in a config that is never served.
    Check check = result_of(exchange, credential,
                            key->keys.keys.empty() ? auth::Token::assume_signed(credential.value)
                                                   : check_signature(credential.value, key));
    const http::Claims* claims = check.caller.claims;
    check.caller = key->consumer.caller(key->id);
    check.caller.claims = claims;
    return check;
  }

  const TokenCache::Entry* find_cached(std::string_view compact) const {
    const std::uint64_t version = source_->version();
    const TokenCache::Entry& cached = net::Worker::local<TokenCache>().place_of(compact, version);
    return cached.version == version && auth::same_secret(cached.compact, compact) ? &cached : nullptr;
  }

  auth::Token::Verified check_signature(std::string_view compact,
                                        const auth::Consumers::TokenKey* key = nullptr) const {
    if (const TokenCache::Entry* cached = find_cached(compact)) return {cached->token};
    const std::uint64_t version = source_->version();
    auth::Token::Verified verified = key != nullptr ? auth::Token::verify(compact, key->keys)
                                                    : auth::Token::verify(compact, *source_->keys());
    if (verified.token && compact.size() + verified.token->footprint() <= max_cached_size)
      net::Worker::local<TokenCache>().place_of(compact, version) = {std::string(compact), version,
                                                                     verified.token, key};
    return verified;
  }

  Check result_of(http::Exchange& exchange, const Credential& credential,
                  auth::Token::Verified verified) const {
    return verified.token ? check_claims(exchange, credential, std::move(verified.token))
                          : bad_token(verified.fault);
  }

  std::optional<http::Url> jwks_url_;
  std::optional<http::Url> discover_;
  Duration refresh_ = 5min;
  std::optional<net::TlsClientOptions> tls_;
  std::optional<config::File> jwks_file_;
  std::optional<config::File> public_key_;
  std::string secret_;
  std::string key_claim_;

  /// Only where secrets may be missing. Such a config is never served.
  bool lacks_key_ = false;
  std::shared_ptr<auth::KeySource> source_;
};

template std::shared_ptr<Filter> make<Jwt>();

}  // namespace tidegate::filters
