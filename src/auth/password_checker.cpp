#include "tidegate/auth/password_checker.hpp"

#include <optional>

#include <crypt.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include "tidegate/base/random.hpp"
#include "tidegate/base/spin_lock.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::auth {

namespace {

constexpr std::size_t max_queued = 128;
// The workers come first when the CPUs are busy.
constexpr int niceness = 10;

std::optional<std::string> crypt_of(const std::string& password, const std::string& setting) {
  const auto scratch = std::make_unique<crypt_data>();
  const char* made = crypt_rn(password.c_str(), setting.c_str(), scratch.get(), sizeof *scratch);
  return made != nullptr ? std::optional<std::string>(made) : std::nullopt;
}

}  // namespace

bool hashes_to(const std::string& hash, const std::string& password) {
  const std::optional<std::string> made = crypt_of(password, hash);
  return made && same_secret(*made, hash);
}

std::string hash_password(const std::string& password, std::string_view owner) {
  // SHA-512 crypt, since bcrypt would ignore all but 72 bytes.
  const std::string setting = fmt::format("$6${:016x}", Digest::of({owner}).words[0]);
  return password.find('\0') == std::string::npos ? crypt_of(password, setting).value_or("") : "";
}

struct PasswordChecker::MatchCache {
  /// The hash is part of it, so a changed password is checked anew.
  Digest digest(const std::string& hash, std::string_view password) const {
    return Digest::of({salt, hash, "\n", password});
  }

  bool has(const Digest& digest) {
    const std::lock_guard guard(lock);
    return matched[DigestHash{}(digest) % matched.size()] == digest;
  }

  void add(const Digest& digest) {
    const std::lock_guard guard(lock);
    matched[DigestHash{}(digest) % matched.size()] = digest;
  }

  const std::string salt = std::to_string(random_seed());
  SpinLock lock;
  /// A new one replaces the one in its place.
  std::array<Digest, 16384> matched;
};

PasswordChecker::PasswordChecker()
    : match_cache_(std::make_shared<MatchCache>()),
      threads_("passwords", std::max<std::size_t>(net::usable_cpus() / 2, 1), max_queued) {}

bool PasswordChecker::known_to_match(const std::string& hash, std::string_view password) const {
  return match_cache_->has(match_cache_->digest(hash, password));
}

bool PasswordChecker::start(const std::string& hash, const std::string& password, const net::Lifetime& caller,
                            std::function<void(bool matches)> done) {
  return threads_.submit([hash, password, memory = match_cache_, wanted = caller.token(),
                          then = caller.guard_and_post(std::move(done))] {
    if (wanted.expired()) return;
    ::setpriority(PRIO_PROCESS, static_cast<id_t>(::gettid()), niceness);
    const Digest digest = memory->digest(hash, password);
    const bool matches = memory->has(digest) || hashes_to(hash, password);
    if (matches) memory->add(digest);
    then(matches);
  });
}

}  // namespace tidegate::auth
