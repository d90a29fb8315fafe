#pragma once

#include "api_session.hpp"
#include "tidegate/net/task_handle.hpp"

namespace tidegate::kubernetes {

/// Competes with the other replicas for a Lease.
class Lease {
 public:
  static std::string new_identity();

  /// `key` is NAMESPACE/NAME.
  Lease(discovery::QueryContext& context, const std::shared_ptr<const discovery::KubernetesClient>& client,
        std::string_view key, std::string identity, std::function<void()> on_acquired);

  bool is_held() const { return Clock::now() < held_until_; }
  /// Empty text while calls work.
  const std::string& error() const { return query_.status().error; }
  /// Stops competing, and lets another take it at once.
  void release(std::function<void()> done);

 private:
  Task<> compete();
  Task<> try_to_hold();
  Task<> give_up(std::function<void()> done);
  bool is_free(const json::value& lease);
  json::value claimed(json::value lease) const;

  const std::string namespace_name_;
  const std::string name_;
  const std::string collection_;
  const std::string identity_;
  const std::function<void()> on_acquired_;
  ApiSession session_;
  /// It waits less, since the process ends after it.
  ApiSession last_session_;
  discovery::Query query_;
  Time held_until_{};
  bool has_claimed_ = false;
  /// Clocks differ, so a Lease has expired once it has stood still for its duration here.
  std::string seen_version_;
  Time seen_at_{};
  net::TaskHandle task_;
};

}  // namespace tidegate::kubernetes
