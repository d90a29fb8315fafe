#pragma once

#include <mutex>

#include "tidegate/auth/digest.hpp"
#include "tidegate/net/blocking_pool.hpp"
#include "tidegate/net/job.hpp"

namespace tidegate::auth {

/// Checks passwords against crypt(3) hashes off the workers, and remembers those that matched.
class PasswordChecker {
 public:
  /// For the worker that asked. Dropping it cancels a check that has not begun.
  struct Check {
    std::optional<bool> matches;
    net::Waiter waiter;
  };

  PasswordChecker();

  bool known_to_match(const std::string& hash, std::string_view password) const;
  /// Null if the queue is full.
  std::shared_ptr<Check> start(const std::string& hash, const std::string& password);

 private:
  struct Memory;

  std::shared_ptr<Memory> memory_;
  net::BlockingPool threads_;
};

}  // namespace tidegate::auth
