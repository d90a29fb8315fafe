#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace tidegate::test {

/// The paths of a PEM certificate and of its key.
struct Identity {
  std::string cert{};
  std::string key{};
};

/// A certificate authority whose files last as long as it does.
class Authority {
 public:
  Authority();

  /// The path of the certificate to trust.
  const std::string& ca() const { return root_.cert; }

  /// A certificate for servers and clients. `names` are host names or IP addresses, and the first is also the
  /// common name. With negative `days` it has expired.
  Identity issue(const std::vector<std::string>& names, int days = 30) const {
    return issue(names, std::chrono::days(days));
  }

  enum class KeyType { ecdsa, rsa };
  Identity issue(const std::vector<std::string>& names, std::chrono::seconds lifetime,
                 KeyType type = KeyType::ecdsa) const;

 private:
  TempDir dir_;
  Identity root_;
  mutable std::atomic<int> serial_{1};
};

/// One authority for the whole process.
const Authority& authority();

/// Its certificate for localhost, 127.0.0.1 and gateway.test.
const Identity& local_identity();

}  // namespace tidegate::test
