#pragma once

#include "tidegate/discovery/options.hpp"
#include "tidegate/discovery/query.hpp"
#include "tidegate/net/task_handle.hpp"

namespace tidegate::discovery {

/// Those of a reply, by name in lower case. Throws std::runtime_error.
TextMap<Answer> applications_in(std::string_view body, bool use_hostnames);

/// Fetches a Eureka registry whole, for all of its sources.
class Eureka : public std::enable_shared_from_this<Eureka> {
 public:
  Eureka(QueryContext& context, EurekaOptions options);

  std::unique_ptr<EndpointSource> endpoints(const Target& target, net::Job& observer);
  std::unique_ptr<ServiceSource> services(net::Job& observer);

  Query query;

 private:
  /// By name, in lower case.
  using Applications = TextMap<Answer>;

  Task<> follow();
  bool believes(const Applications& fetched);
  Task<Applications> fetch(const EurekaOptions::Server& server);

  QueryContext& context_;
  const EurekaOptions options_;
  std::optional<Applications> applications_;
  Time empty_since_ = never;
  net::TaskHandle task_;
};

}  // namespace tidegate::discovery
