#include "tidegate/telemetry/observer.hpp"

#include "tidegate/telemetry/access_log.hpp"
#include "tidegate/telemetry/route_stats.hpp"

namespace tidegate::telemetry {

std::vector<std::unique_ptr<Observer>> make_observers(LineWriter& access_writer) {
  std::vector<std::unique_ptr<Observer>> observers;
  observers.push_back(std::make_unique<RouteCounter>());
  observers.push_back(std::make_unique<AccessLog>(access_writer));
  return observers;
}

}  // namespace tidegate::telemetry
