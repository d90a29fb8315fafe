#include "authority.hpp"

#include "tidegate/acme/registration.hpp"
#include "tidegate/base/log.hpp"
#include "tidegate/base/version.hpp"
#include "tidegate/http/header_values.hpp"
#include "tidegate/http_client/client.hpp"
#include "tidegate/net/waits.hpp"

namespace tidegate::acme {

namespace {

// No DNS name has an underscore.
constexpr const char* account_lock = "_account";
constexpr const char* account_record = "_account.key";

}  // namespace

Task<Reply> Authority::send(Call call) {
  http_client::Request request{
      .method = std::move(call.method), .body = std::move(call.body), .timeout = 30s};
  request.headers.emplace_back("User-Agent", fmt::format("tidegate/{}", version()));
  if (request.method == "POST") request.headers.emplace_back("Content-Type", "application/jose+json");
  if (options.tls) request.tls = *options.tls;
  try {
    request.url = http::Url::parse(call.url);
    http_client::Response response = co_await http_client::fetch(resolver_, std::move(request));
    const http::Headers& headers = response.headers;
    co_return Reply{response.status, std::move(response.body),
                    std::string(headers.find("Replay-Nonce").value_or("")),
                    std::string(headers.find("Location").value_or("")), http::retry_after_in(headers)};
  } catch (const std::runtime_error& error) {
    co_return Reply{0, printable(error.what())};
  }
}

Task<> Authority::converse(Conversation& conversation, Present present) {
  for (Step step = conversation.start(); !std::holds_alternative<Done>(step);) {
    if (Call* call = std::get_if<Call>(&step)) {
      const Reply reply = co_await send(std::move(*call));
      step = conversation.take(reply);
      continue;
    }
    if (const Pause* pause = std::get_if<Pause>(&step)) co_await net::sleep_for(pause->span);
    if (const Challenge* challenge = std::get_if<Challenge>(&step)) co_await present(*challenge);
    step = conversation.resume();
  }
}

Task<bool> Authority::read_key() {
  std::string stored = co_await storage_.read(account_record);
  if (!stored.empty() && stored == stored_key_) co_return true;
  const std::optional<Key> key = Key::from_pem(without_bom(stored));
  if (!key) co_return false;
  stored_key_ = std::move(stored);
  if (!account_ || account_->key.jwk() != key->jwk()) account_ = {*key};
  co_return true;
}

Task<> Authority::settle_key() {
  const bool is_stored = co_await read_key();
  if (is_stored) co_return;
  const bool is_new = !account_;
  if (is_new) account_ = {Key::generate()};
  co_await storage_.write(account_record, account_->key.pem());
  log::info("acme: {} was missing or damaged, and now holds {}", storage_.place_of(account_record),
            is_new ? "a new account's key" : "the key that is in use");
}

Task<Account> Authority::account(bool may_be_unshared) {
  std::shared_ptr<Lock> lock = co_await storage_.try_lock(account_lock);
  while (!lock) {
    co_await net::sleep_for(100ms);
    lock = co_await storage_.try_lock(account_lock);
  }
  try {
    co_await settle_key();
  } catch (const StorageError& error) {
    if (!account_ && !may_be_unshared) throw Failure(Failure::Kind::outage, error.what());
  }
  if (!account_) account_ = {Key::generate()};
  if (!account_->url.empty()) co_return *account_;
  Registration registration(options, account_->key);
  co_await converse(registration);
  co_return account_.emplace(registration.account());
}

void Authority::forget_account_url() {
  if (account_) account_->url.clear();
}

void Authority::inherit_key(const Authority& earlier) {
  if (earlier.account_ && earlier.options.directory.text() == options.directory.text())
    account_ = {earlier.account_->key};
}

Task<> Authority::synchronize_account() {
  const bool is_stored = co_await read_key();
  if (is_stored || !account_) co_return;
  const std::shared_ptr<Lock> lock = co_await storage_.try_lock(account_lock);
  if (lock) co_await settle_key();
}

}  // namespace tidegate::acme
