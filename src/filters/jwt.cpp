#include <algorithm>

#include <boost/container/small_vector.hpp>

#include "auth.hpp"
#include "tidegate/auth/key_source.hpp"
#include "tidegate/auth/token.hpp"
#include "tidegate/filters/make.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::filters {

using http::Reason;

namespace {

/// Keeps every token that the request passed with, since a filter may hold a view of an earlier one's claims.
using HeldTokens = boost::container::small_vector<std::shared_ptr<const auth::Token>, 1>;

/// One worker's tokens with a good signature. A new one replaces the one in its place.
struct TokenCache {
  struct Entry {
    std::string compact;
    /// Of the keys that passed it, so that a removed key's tokens are not found.
    std::uint64_t version = 0;
    std::shared_ptr<const auth::Token> token;
  };

  Entry& place_of(std::string_view compact, std::uint64_t version) {
    return entries[hash64(compact, seed + version) % entries.size()];
  }

  const std::uint64_t seed = random_seed();
  std::array<Entry, 16384> entries;
};
constexpr std::size_t max_cached_size = 12 * 1024;
constexpr Duration max_fetch_wait = 6s;
constexpr std::string_view no_token = "Bearer realm=\"tidegate\"";
constexpr std::string_view bad_token = R"(Bearer realm="tidegate", error="invalid_token")";

/// The key's text, or the name of its file.
struct PublicKeyFormat : config::FileFormat {
  void read(const config::Node& node, config::Reader& reader, config::File& value) const {
    const std::string text = reader.text(node);
    if (!contains(text, "-----BEGIN")) return FileFormat::read(node, reader, value);
    value = {"<inline>", text};
  }
};

}  // namespace

class Jwt final : public Filter {
 public:
  void describe(config::Fields& fields) override {
    using namespace config;
    fields.add("jwks_url", jwks_url_, Optional{Parsed<http::Url>{}}, "Where to fetch the keys.");
    if (!fields.dumping() || jwks_url_)
      fields.add("jwks_refresh", refresh_, Span{1s}, "How often to fetch them.");
    fields.add("tls", tls_, Optional{Object<net::TlsClientOptions>{}},
               "Whom to trust for an https:// jwks_url.");
    fields.add("jwks_file", jwks_file_, Optional{FileFormat{}}, "A file with a JWKS.");
    fields.add("public_key", public_key_, Optional{PublicKeyFormat{}},
               "A public key or certificate in PEM, or its file.");
    fields.add("secret", secret_, Secret{}, "The shared secret of HS256, HS384 and HS512.");
    fields.add("issuer", issuers_, non_empty_list(Text{}), "The iss claim must be one of these.");
    fields.add("audience", audiences_, non_empty_list(Text{}), "The aud claim must hold one of these.");
    fields.add("require", required_, Map{Text{}, Text{}}, "Claims, and a value that each must be or hold.");
    fields.add("leeway", leeway_, Span{0s, 24h}, "How far the issuer's clock may be off.");
    if (fields.checking()) check(fields);
  }

  void prepare(Context& context) override {
    if (!jwks_url_) return;
    const net::TlsClientOptions tls = tls_.value_or(net::TlsClientOptions{});
    const std::string name = fmt::format("jwks {} {}", jwks_url_->text(), tls.fingerprint());
    source_ = context.state.keep<auth::KeySource>(name, *jwks_url_, tls);
    if (context.refresh_intervals.try_emplace(name, refresh_).first->second != refresh_)
      context.error("jwks_refresh", "differs from that of another jwt filter with this jwks_url");
    context.state.on_commit.emplace_back(
        [source = source_, refresh = refresh_] { source->set_refresh(refresh); });
  }

  Identity provided_identity() const override { return Identity::claims; }
  bool is_as_strict_as(const Filter& other) const override {
    const auto& theirs = dynamic_cast<const Jwt&>(other);
    // A new key from the same source is a rotation.
    const auto source_of = [](const Jwt& jwt) {
      return jwt.jwks_url_     ? jwt.jwks_url_->text()
             : jwt.jwks_file_  ? "jwks_file"
             : jwt.public_key_ ? "public_key"
                               : "secret";
    };
    return source_of(*this) == source_of(theirs) && is_narrower(issuers_, theirs.issuers_) &&
           is_narrower(audiences_, theirs.audiences_) &&
           std::ranges::all_of(theirs.required_, [&](const auto& claim) {
             return std::ranges::find(required_, claim) != required_.end();
           });
  }

  Verdict on_request(http::Exchange& exchange) const override { return check_token(exchange, true); }

  bool sets_own_deadline() const override { return true; }

  Task<Verdict> on_request_async(http::Exchange& exchange) const override {
    const net::Event::Subscription fetched(source_->fetched(), exchange);
    const std::uint64_t fetches = source_->fetches();
    const Time deadline = source_->fetch_again() ? net::now() + max_fetch_wait : net::now();
    while (source_->fetches() == fetches && net::now() < deadline && !exchange.stopped())
      co_await exchange.wait(deadline);
    if (exchange.stopped()) co_return refuse_stopped(exchange);
    auth::Token::Verified verified = verify(exchange.request);
    if (verified.key_unknown && (source_->failing() || source_->keys()->keys.empty()))
      co_return refuse(exchange, Reason::auth_unavailable,
                       source_->failing() ? "the JWKS cannot be fetched" : "the JWKS has no key");
    co_return apply_result(exchange, std::move(verified));
  }

  Verdict simulate(http::Exchange& exchange, Simulation& simulation) const override {
    if (simulation.logged) {
      if (exchange.info.consumer.empty()) return AllowList().as_logged(exchange, simulation);
      return required_.empty() ? Verdict::pass : simulation.as_logged(exchange, {Reason::forbidden});
    }
    const Verdict verdict = check_token(exchange, false);
    if (verdict == Verdict::replied) return verdict;
    if (verdict == Verdict::wait && simulation.is_test)
      return apply_result(exchange,
                          auth::Token::assume_signed(http::credentials(exchange.request.headers, "Bearer")));
    simulation.detail = verdict == Verdict::wait
                            ? (lacks_key_ ? "the key is missing, so the token is assumed valid"
                                          : "the token's key would be fetched")
                            : "consumer " + std::string(exchange.info.consumer);
    return Verdict::pass;
  }

 private:
  void check(config::Fields& fields) {
    fields.exactly_one_of({"jwks_url", "jwks_file", "public_key", "secret"});
    if (fields.has("jwks_refresh") && !jwks_url_) fields.error("jwks_refresh", "needs jwks_url");
    if (tls_ && !(jwks_url_ && jwks_url_->tls)) fields.error("tls", "needs an https:// jwks_url");
    if (!secret_.empty() && secret_.size() < 32)
      fields.warn("secret", "is shorter than 32 bytes, and can be guessed from one token");
    if (jwks_url_ && issuers_.empty() && audiences_.empty())
      fields.note("jwks_url",
                  "any token of this provider passes, even one made for another application; add issuer and "
                  "audience");
    if (!fields.checking() || jwks_url_) return;
    lacks_key_ =
        fields.is_assumed("jwks_file") || fields.is_assumed("public_key") || fields.is_assumed("secret");
    if (lacks_key_) {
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

  Verdict check_token(http::Exchange& exchange, bool refetch_on_bad_signature) const {
    if (http::credentials(exchange.request.headers, "Bearer").empty())
      return challenge(exchange, no_token, "no bearer token");
    auth::Token::Verified verified = verify(exchange.request);
    const bool asks_again =
        verified.key_unknown || (refetch_on_bad_signature && verified.key_may_be_new && !source_->failing());
    return asks_again && (jwks_url_ || lacks_key_) ? Verdict::wait
                                                   : apply_result(exchange, std::move(verified));
  }

  auth::Token::Verified verify(const http::Request& request) const {
    const std::string_view compact = http::credentials(request.headers, "Bearer");
    const std::uint64_t version = source_->version();
    TokenCache::Entry& cached = net::Worker::local<TokenCache>().place_of(compact, version);
    if (cached.version == version && auth::same_secret(cached.compact, compact)) return {cached.token};
    auth::Token::Verified verified = auth::Token::verify(compact, *source_->keys());
    if (verified.token && compact.size() + verified.token->footprint() <= max_cached_size)
      cached = {std::string(compact), version, verified.token};
    return verified;
  }

  std::string_view fault_in(const auth::Token& token) const {
    const double now = static_cast<double>(wall_clock()) / 1e6;
    const auto lacks = [&](std::string_view claim, const std::vector<std::string>& values) {
      return !values.empty() &&
             std::ranges::none_of(values, [&](const std::string& value) { return token.has(claim, value); });
    };
    if (token.expires && now >= *token.expires + to_seconds(leeway_)) return "the token has expired";
    if (token.not_before && now < *token.not_before - to_seconds(leeway_))
      return "the token is not valid yet";
    if (lacks("iss", issuers_)) return "the token's issuer is wrong";
    return lacks("aud", audiences_) ? "the token's audience is wrong" : "";
  }

  Verdict apply_result(http::Exchange& exchange, auth::Token::Verified verified) const {
    const std::string_view fault = verified.token ? fault_in(*verified.token) : verified.fault;
    if (!fault.empty()) return challenge(exchange, bad_token, fault);
    const auth::Token& token = *state<HeldTokens>(exchange).emplace_back(std::move(verified.token));
    exchange.info.consumer = token.subject;
    exchange.info.claims = &token.claims;
    for (const auto& [claim, value] : required_) {
      if (!token.has(claim, value))
        return refuse(exchange, Reason::forbidden, fmt::format("the token lacks the required {}", claim));
    }
    return Verdict::pass;
  }

  std::optional<http::Url> jwks_url_;
  Duration refresh_ = 5min;
  std::optional<net::TlsClientOptions> tls_;
  std::optional<config::File> jwks_file_;
  std::optional<config::File> public_key_;
  std::string secret_;
  std::vector<std::string> issuers_;
  std::vector<std::string> audiences_;
  config::Named<std::string> required_;
  Duration leeway_ = 30s;
  /// Only where secrets may be missing. Such a config is never served.
  bool lacks_key_ = false;
  std::shared_ptr<auth::KeySource> source_;
};

template std::shared_ptr<Filter> make<Jwt>();

}  // namespace tidegate::filters
