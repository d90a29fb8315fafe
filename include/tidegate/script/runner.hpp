#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tidegate/base/log.hpp"
#include "tidegate/http/exchange.hpp"
#include "tidegate/script/environment.hpp"
#include "tidegate/script/script.hpp"

namespace tidegate::script {

struct RunOptions {
  /// For one request, over both handlers. Waits do not count.
  Duration cpu = 10ms;
  std::size_t max_body = 1024 * 1024;
  enum class OnError { deny, allow } on_error = OnError::deny;
};

/// Where a request stands with its script.
enum class Progress {
  passed,
  /// The exchange has the script's reply, or a refusal.
  replied,
  /// For a body or a call.
  waiting,
  /// It has passed, and the script has an `on_response`.
  wants_response,
};

/// Runs one script for the requests of one filter, on any worker.
struct Runner {
  /// Runs the script's top level, in a state of its own, and gives warnings. Throws config::Invalid.
  std::vector<std::string> check() const;

  /// Runs the top level and `on_request`, as far as they go without a wait.
  Progress begin_request(http::Exchange& exchange) const;
  /// After `waiting`. It gives any other progress.
  Task<Progress> finish_request(http::Exchange& exchange) const;
  /// After `wants_response`.
  Task<> handle_response(http::Exchange& exchange) const;

  /// These send no call, and change neither `shared` nor the counts. `notes` say what the script did.
  Progress simulate_request(http::Exchange& exchange, std::vector<std::string>& notes) const;
  void simulate_response(http::Exchange& exchange, std::vector<std::string>& notes) const;

  /// What logs and metrics call it.
  std::string name;
  std::shared_ptr<const Script> script;
  std::shared_ptr<const Environment> environment;
  std::shared_ptr<Stats> stats;
  RunOptions options;
  mutable log::Throttle fault_log;
};

}  // namespace tidegate::script
