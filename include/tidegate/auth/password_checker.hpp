#pragma once

#include <mutex>

#include "tidegate/auth/digest.hpp"
#include "tidegate/net/blocking_pool.hpp"
#include "tidegate/net/lifetime.hpp"

namespace tidegate::auth {

/// It blocks for as long as the hash was made to take.
bool hashes_to(const std::string& hash, const std::string& password);
/// A hash for `hashes_to`. Its salt is drawn from `owner`, so it is the same each time. Empty if crypt(3)
/// cannot take the password.
std::string hash_password(const std::string& password, std::string_view owner);

/// Checks passwords against crypt(3) hashes off the workers, and remembers those that matched.
class PasswordChecker {
 public:
  PasswordChecker();

  bool known_to_match(const std::string& hash, std::string_view password) const;
  /// `done` runs later on this worker, unless `caller` has ended, which also cancels a check that has not
  /// begun. Returns false if the queue is full.
  bool start(const std::string& hash, const std::string& password, const net::Lifetime& caller,
             std::function<void(bool matches)> done);

 private:
  struct MatchCache;

  std::shared_ptr<MatchCache> match_cache_;
  net::BlockingPool threads_;
};

}  // namespace tidegate::auth
