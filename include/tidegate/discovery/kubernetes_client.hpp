#pragma once

#include <memory>
#include <string>

#include "tidegate/discovery/options.hpp"
#include "tidegate/http_client/client.hpp"
#include "tidegate/net/blocking_pool.hpp"

namespace tidegate::discovery {

/// Makes requests for an API server, with the credentials of the moment.
class KubernetesClient {
 public:
  KubernetesClient(KubernetesAccess access, net::BlockingPool& readers)
      : access_(std::make_shared<KubernetesAccess>(std::move(access))), readers_(readers) {}

  /// A GET. Throws std::runtime_error if there are no credentials.
  Task<http_client::Request> request(std::string target) const;

 private:
  std::shared_ptr<const KubernetesAccess> access_;
  net::BlockingPool& readers_;
};

}  // namespace tidegate::discovery
