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
  /// Without a position, it is the table's `unrouted`.
  const boost::intrusive_ptr<RouteRef>& route_ref(std::optional<std::size_t> position);

  /// Those that the config turns on.
  const std::vector<telemetry::Observer*>& observers() const { return observers_; }

 private:
  std::shared_ptr<const RouteTable> table_;
  std::vector<boost::intrusive_ptr<RouteRef>> route_refs_;
  const std::vector<std::unique_ptr<telemetry::Observer>> all_observers_;
  std::vector<telemetry::Observer*> observers_;
};

}  // namespace tidegate::proxy
