#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include "tidegate/proxy/route_table.hpp"
#include "tidegate/telemetry/observer.hpp"

namespace tidegate::proxy {

/// The config as one worker serves it.
class WorkerState {
 public:
  /// Lets a worker's requests keep a route without touching a count that other workers share.
  struct RouteRef : boost::intrusive_ref_counter<RouteRef, boost::thread_unsafe_counter> {
    std::shared_ptr<const Route> route;
  };

  explicit WorkerState(LineWriter& access_writer)
      : all_observers_(telemetry::make_observers(access_writer)) {}

  void replace(std::shared_ptr<const RouteTable> table);
  const RouteTable& table() const { return *table_; }
  const boost::intrusive_ptr<RouteRef>& route_ref(std::size_t route);

  /// Those that the config turns on.
  const std::vector<telemetry::Observer*>& observers() const { return observers_; }

 private:
  std::shared_ptr<const RouteTable> table_;
  std::vector<boost::intrusive_ptr<RouteRef>> route_refs_;
  const std::vector<std::unique_ptr<telemetry::Observer>> all_observers_;
  std::vector<telemetry::Observer*> observers_;
};

/// Takes a listener's requests through their routes, and accounts for them.
class ProxyHandler final : public http::Handler {
 public:
  /// With a `refusal`, that is every request's answer.
  explicit ProxyHandler(WorkerState& worker_state, http::Failure refusal = {})
      : worker_state_(worker_state), refusal_(std::move(refusal)) {}

  Task<> handle(http::Exchange& exchange) override;
  void finished(http::Exchange& exchange) override;

  std::string listener;

 private:
  /// Null if the request has its response already.
  const Route* admit(http::Exchange& exchange);

  WorkerState& worker_state_;
  http::Failure refusal_;
};

}  // namespace tidegate::proxy
