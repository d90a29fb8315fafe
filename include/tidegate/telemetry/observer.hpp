#pragma once

#include <memory>
#include <vector>

#include "tidegate/base/line_writer.hpp"
#include "tidegate/http/value_template.hpp"
#include "tidegate/telemetry/request_record.hpp"

namespace tidegate::telemetry {

struct RouteStats;

/// The observers' part of a config.
struct Settings {
  bool logs_access = false;
  bool keeps_percentiles = false;
  /// Query parameters that hold credentials.
  std::vector<std::string> secret_parameters;
  /// The same for headers, in lower case.
  TextSet secret_headers;
  TextSet secret_cookies;
  /// Further query parameters whose values are hidden.
  std::vector<std::string> masked_parameters;
  config::Named<http::ValueTemplate> log_fields;
  /// Of the replies under 400.
  double logged_percent = 100;
};

struct FinishedRequest {
  /// Its bodies have gone.
  http::Exchange& exchange;
  const RequestRecord& record;
  /// The upstream call's outcome, with the status that left the last filter, and why the gateway answered or
  /// cut the reply.
  const resilience::Outcome& outcome;
  /// Of its route.
  RouteStats& stats;
  Duration duration;
  /// Its route has `log: false`.
  bool is_quiet;
};

/// Sees each request on one worker. It changes nothing, and never waits.
class Observer {
 public:
  virtual ~Observer() = default;
  /// Returns whether it is enabled under this config.
  virtual bool configure(const Settings& settings) = 0;
  /// Before the request is routed.
  virtual void on_arrival(http::Exchange& /*exchange*/) {}
  /// Once for each request, however it ended.
  virtual void on_finished(const FinishedRequest& request) = 0;
};

/// One of each kind, for the calling worker.
std::vector<std::unique_ptr<Observer>> make_observers(LineWriter& access_writer);

}  // namespace tidegate::telemetry
