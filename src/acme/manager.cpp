#include "tidegate/acme/manager.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "renewer.hpp"
#include "tidegate/base/hash.hpp"

namespace tidegate::acme {

namespace {

/// For a folder's name and a key's: one host can have several directories.
std::string authority_name(const http::Url& directory) {
  constexpr std::size_t longest_host = 100;
  std::string host = lowercase(directory.host).substr(0, longest_host);
  std::erase_if(host, [](char c) { return !is_alnum(c) && c != '.' && c != '-'; });
  return fmt::format("{}-{:08x}", host, static_cast<std::uint32_t>(hash64(directory.text())));
}

std::vector<ChallengeType> challenges_of(const Manager::Settings& settings) {
  if (!settings.options.challenges.empty()) return settings.options.challenges;
  if (settings.has_plain_listener) return {ChallengeType::tls_alpn, ChallengeType::http};
  return {ChallengeType::tls_alpn};
}

/// Differs after a change that may cure a refusal.
std::string cure_fingerprint(const Manager::Settings& settings) {
  const Options& options = settings.options;
  std::string text = fmt::format("{} {} {} {} ", options.email, options.eab ? options.eab->key_id : "",
                                 options.eab ? options.eab->key : "",
                                 options.tls && options.tls->ca ? options.tls->ca->content : "");
  for (const ChallengeType type : challenges_of(settings))
    text += challenge_names[static_cast<std::size_t>(type)];
  return fmt::format("{:08x}", static_cast<std::uint32_t>(hash64(text)));
}

}  // namespace

Manager::Manager(std::shared_ptr<net::IssuedCertificates> served, net::Resolver& resolver)
    : served_(std::move(served)), resolver_(resolver) {}

Manager::~Manager() = default;

void Manager::configure(Settings settings) {
  if (!settings.options.uses_redis()) settings.redis = nullptr;
  const std::size_t removed = std::erase_if(renewers_, [&](const auto& entry) {
    const bool has_gone = !settings.names.contains(entry.first);
    if (has_gone) served_->set(entry.first, nullptr);
    return has_gone;
  });
  const std::string fingerprint =
      fmt::format("{} {} {} {}", config::to_json(settings.options), settings.options.folder.string(),
                  cure_fingerprint(settings), fmt::ptr(settings.redis.get()));
  const bool restarts = std::exchange(fingerprint_, fingerprint) != fingerprint;
  if (restarts) restart(settings);
  for (const std::string& name : settings.names) {
    std::unique_ptr<Renewer>& renewer = renewers_[name];
    const bool is_new = !renewer;
    if (is_new) renewer = std::make_unique<Renewer>(name, *served_);
    is_new || restarts ? renewer->start(*context_) : renewer->wake();
  }
  if (restarts || removed > 0) publish_answers();
}

void Manager::restart(const Settings& settings) {
  for (const auto& [name, renewer] : renewers_) renewer->stop();
  const Options& options = settings.options;
  const auto follow_others = [this](const std::vector<std::string>& released) {
    publish_answers();
    for (const std::string& name : released) {
      if (const auto found = renewers_.find(name); found != renewers_.end()) found->second->wake();
    }
  };
  const std::unique_ptr<Context> earlier = std::move(context_);
  context_ = std::make_unique<Context>(Context{.directory = options.directory.text(),
                                               .challenges = challenges_of(settings),
                                               .settings = cure_fingerprint(settings),
                                               .may_order = may_order_,
                                               .publish_answers = [this] { publish_answers(); }});
  const std::string authority = authority_name(options.directory);
  context_->storage = settings.redis ? make_redis_storage(settings.redis, authority, follow_others)
                                     : make_folder_storage(options.folder, authority);
  context_->authority = std::make_unique<Authority>(options, *context_->storage, resolver_);
  if (earlier) context_->authority->inherit_key(*earlier->authority);
}

void Manager::set_ordering(bool may_order) {
  if (std::exchange(may_order_, may_order) == may_order || !context_) return;
  context_->may_order = may_order;
  for (const auto& [name, renewer] : renewers_) renewer->wake();
}

bool Manager::has_loaded() const {
  return std::ranges::all_of(renewers_, [](const auto& entry) { return entry.second->has_loaded(); });
}

bool Manager::is_ordering() const {
  return std::ranges::any_of(renewers_, [](const auto& entry) { return entry.second->is_ordering(); });
}

void Manager::publish_answers() const {
  net::IssuedCertificates::Answers answers;
  const auto add = [&](const std::string& name, const std::optional<Challenge>& challenge) {
    // A name from Redis could otherwise add to the certificate's extensions. It may not be in this config
    // yet.
    const bool is_plain =
        std::ranges::all_of(name, [](char c) { return is_alnum(c) || c == '.' || c == '-'; });
    if (!challenge || name.empty() || !is_plain) return;
    if (challenge->type == ChallengeType::http) {
      answers.key_authorizations[challenge->token] = challenge->key_authorization;
    } else {
      answers.certificates[name] = challenge_certificate(name, challenge->key_authorization);
    }
  };
  for (const auto& [name, challenge] : context_->storage->other_locks()) add(name, challenge);
  for (const auto& [name, lock] : context_->storage->locks()) {
    // A renewer that has gone keeps its lock for a moment.
    if (renewers_.contains(name)) add(name, lock->challenge);
  }
  served_->set_answers(std::move(answers));
}

std::vector<NameReport> Manager::report() const {
  std::vector<NameReport> reports;
  reports.reserve(renewers_.size());
  for (const auto& [name, renewer] : renewers_) reports.push_back(renewer->report());
  return reports;
}

std::vector<Manager::Saved> Manager::save() const {
  std::vector<Saved> all;
  for (const auto& [name, renewer] : renewers_) {
    if (std::optional<Saved> saved = renewer->save()) all.push_back(std::move(*saved));
  }
  return all;
}

void Manager::restore(const Saved& saved) {
  const auto found = renewers_.find(saved.name);
  if (found == renewers_.end()) return;
  found->second->offer(Certificate::parse(saved.pem, saved.name, "the old process's certificate"),
                       saved.directory);
  found->second->wake();
}

}  // namespace tidegate::acme
