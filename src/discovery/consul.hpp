#pragma once

#include <deque>

#include "shared_by_name.hpp"
#include "tidegate/discovery/options.hpp"
#include "tidegate/discovery/query.hpp"
#include "tidegate/net/task_handle.hpp"

namespace tidegate::discovery {

/// The sources of one Consul agent. Each service has a blocking query, up to `max_watches`; the rest take
/// turns on one connection.
class Consul : public std::enable_shared_from_this<Consul> {
 public:
  Consul(QueryContext& context, ConsulOptions options) : context_(context), options_(std::move(options)) {}

  std::unique_ptr<EndpointSource> endpoints(const Target& target, net::Job& observer);
  std::unique_ptr<ServiceSource> services(net::Job& observer);

 private:
  class Watch;

  /// With an index, the request blocks until that has passed.
  http_client::Request request(const std::string& path, std::uint64_t index) const;
  void enqueue(std::weak_ptr<Watch> watch);
  Task<> poll_due();

  QueryContext& context_;
  const ConsulOptions options_;
  /// By path.
  SharedByName<Watch> watches_;
  std::size_t blocking_count_ = 0;
  /// Each is in it once at most.
  std::deque<std::weak_ptr<Watch>> due_;
  http_client::Session session_;
  net::TaskHandle poller_;
};

}  // namespace tidegate::discovery
