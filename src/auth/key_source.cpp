#include "tidegate/auth/key_source.hpp"

#include "tidegate/auth/discovery.hpp"
#include "tidegate/base/events.hpp"
#include "tidegate/http_client/client.hpp"
#include "tidegate/net/task_handle.hpp"

namespace tidegate::auth {

class KeySource::Fetcher final : public net::Job {
 public:
  Fetcher(std::shared_ptr<KeySource> source, net::Resolver& resolver)
      : source_(std::move(source)), resolver_(resolver) {
    source_->fetcher_ = this;
    wake();
  }

  ~Fetcher() override { source_->fetcher_ = nullptr; }

  void reschedule() {
    if (timer_.is_set() && !source_->failing_) timer_.set(ended_ + source_->refresh_);
  }

  void run() override {
    if (std::exchange(is_fetching_, true)) return;
    timer_.clear();
    fetch_.start(fetch());
  }

 private:
  static constexpr Duration retry_interval = 5s;

  const http::Url& url() const { return source_->url_; }

  Task<std::string> get(http::Url from) {
    if (source_->keeps_to_origin_ && (from.host != url().host || from.port != url().port))
      throw http_client::Error("the jwks_uri names another server");
    http_client::Request request{.url = std::move(from),
                                 .tls = source_->tls_,
                                 .timeout = 5s,
                                 .max_body = 1024 * 1024,
                                 .keeps_to_origin = source_->keeps_to_origin_};
    request.headers.emplace_back("Accept", "application/jwk-set+json, application/json");
    http_client::Response response = co_await http_client::fetch(resolver_, std::move(request));
    if (response.status != 200) throw http_client::Error(fmt::format("status {}", response.status));
    co_return std::move(response.body);
  }

  Task<> fetch() {
    std::string fault;
    try {
      ProviderMetadata provider{"", url()};
      if (source_->target_ != Target::jwks) {
        const std::string metadata = co_await get(ProviderMetadata::url_of(url()));
        provider = read_metadata(metadata);
      }
      const std::string jwks = co_await get(provider.jwks_url);
      take_keys(jwks, provider.issuer);
    } catch (const config::Invalid& invalid) {
      fault = fmt::format("the reply {}", invalid.what());
    } catch (const std::exception& error) {
      fault = error.what();
    }
    end(fault);
  }

  ProviderMetadata read_metadata(std::string_view json) const {
    ProviderMetadata provider = ProviderMetadata::parse(json, url());
    if (source_->target_ == Target::provider) {
      provider.issuer.clear();
    } else if (http::without_final_slash(provider.issuer) != ProviderMetadata::issuer_of(url())) {
      throw config::Invalid(
          fmt::format("names another issuer, {}; if that is right, set issuer", printable(provider.issuer)));
    }
    return provider;
  }

  void take_keys(const std::string& jwks, const std::string& issuer) {
    // An unchanged set keeps its version, and so the cache of tokens.
    if (jwks == last_body_ && issuer == source_->keys()->issuer) return;
    KeySet keys = KeySet::from_jwks(jwks, true);
    keys.issuer = issuer;
    if (keys.keys.empty())
      events::warn(events::Kind::auth, "the JWKS from {} has no usable key, so every token is refused: {}",
                   url().authority, keys.why_empty());
    source_->publish(std::move(keys));
    last_body_ = jwks;
  }

  void end(const std::string& fault) {
    is_fetching_ = false;

    const bool was_failing = source_->failing_.exchange(!fault.empty());
    if (!fault.empty() && !was_failing)
      events::warn(events::Kind::auth, "cannot fetch the JWKS from {}: {}", url().authority, fault);
    if (fault.empty() && was_failing)
      events::info(events::Kind::auth, "fetched the JWKS from {} again", url().authority);
    ended_ = net::now();
    timer_.set_after(fault.empty() ? source_->refresh_ : std::min(retry_interval, source_->refresh_));
    const std::lock_guard lock(source_->mutex_);
    source_->fetching_ = false;
    ++source_->fetches_;
    source_->fetched_.notify();
  }

  std::shared_ptr<KeySource> source_;
  net::Resolver& resolver_;
  const net::Event::Subscription demands_{source_->demanded_, *this};
  bool is_fetching_ = false;
  std::optional<std::string> last_body_;
  Time ended_{};
  net::Timer timer_{*this};
  net::TaskHandle fetch_;
};

KeySource::KeySource(KeySet fixed) {
  publish(std::move(fixed));
}

KeySource::KeySource(http::Url url, net::TlsClientOptions tls, Target target, bool keeps_to_origin)
    : url_(std::move(url)),
      tls_(std::move(tls)),
      target_(target),
      keeps_to_origin_(keeps_to_origin),
      fetching_(true) {
  publish({});
}

std::shared_ptr<void> KeySource::start_background_task(net::Resolver& resolver) {
  return std::make_shared<Fetcher>(shared_from_this(), resolver);
}

void KeySource::set_refresh(Duration refresh) {
  refresh_ = refresh;
  if (fetcher_ != nullptr) fetcher_->reschedule();
}

std::shared_ptr<const KeySet> KeySource::keys() const {
  const std::lock_guard lock(mutex_);
  return keys_;
}

void KeySource::publish(KeySet keys) {
  static std::atomic<std::uint64_t> last_version = 0;
  const std::lock_guard lock(mutex_);
  keys_ = std::make_shared<KeySet>(std::move(keys));
  version_ = ++last_version;
}

bool KeySource::fetch_again() {
  const std::lock_guard lock(mutex_);
  if (!fetching_ && net::now() >= next_on_demand_) {
    fetching_ = true;
    next_on_demand_ = net::now() + 1s;
    demanded_.notify();
  }
  return fetching_;
}

}  // namespace tidegate::auth
