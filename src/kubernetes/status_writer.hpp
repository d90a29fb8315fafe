#pragma once

#include <set>

#include "lease.hpp"
#include "tidegate/kubernetes/status.hpp"

namespace tidegate::kubernetes {

/// While it holds the Lease, brings the statuses in the cluster in line with those of the config in force.
class StatusWriter {
 public:
  /// `objects` outlives it.
  StatusWriter(discovery::QueryContext& context,
               const std::shared_ptr<const discovery::KubernetesClient>& client,
               gateway::ClusterOptions options, std::string identity, const Objects& objects);

  void set(std::shared_ptr<const Statuses> wanted);
  /// For an object that someone has changed, if only in its status.
  void check(const ObjectId& id);

  Lease& lease() { return lease_; }
  /// Why the last write failed, or empty text.
  const std::string& error() const { return query_.status().error; }

 private:
  void check_all();
  void retry_refused();
  void start();
  Task<> write_queued();
  /// Gives whether it called the server. Throws std::runtime_error if no call can work for now.
  Task<bool> write(std::shared_ptr<const Object> object, Status wanted);
  Task<> send(const Object& about, std::string method, std::string path, json::value body);

  const gateway::ClusterOptions options_;
  const Objects& objects_;
  ApiSession session_;
  discovery::Query query_;
  std::shared_ptr<const Statuses> wanted_ = std::make_shared<Statuses>();
  /// Those whose status has just changed, the rest that are to be checked, and those that the server refused.
  std::set<ObjectId> urgent_;
  std::set<ObjectId> waiting_;
  std::set<ObjectId> refused_;
  net::Callback retry_{[this] { retry_refused(); }};
  net::Timer retry_timer_{retry_};

  /// The names of the Events that were sent, for the objects that still have warnings.
  std::map<ObjectId, TextSet> events_;
  log::Throttle refusals_;
  bool is_writing_ = false;
  net::TaskHandle task_;
  Lease lease_;
};

}  // namespace tidegate::kubernetes
