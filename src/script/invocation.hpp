#pragma once

#include <memory>
#include <optional>

#include "interpreter.hpp"
#include "message_changes.hpp"

namespace tidegate::script {

/// One request's run of a script, from its top level to the end of `on_response`.
class Invocation {
 public:
  /// `exchange` is null for `check`.
  Invocation(const Runner& runner, http::Exchange* exchange, std::shared_ptr<Interpreter> interpreter,
             bool is_simulated);
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;
  ~Invocation() { end(); }

  /// Runs the phase's handler as far as it goes without a wait.
  Progress start(Phase phase);
  /// These take it from `progress` through all of its waits.
  Task<Progress> finish(Progress progress);
  Progress finish_simulated(Progress progress);
  /// Gives the fault, if the top level has one.
  std::optional<Fault> check();

  bool wants_response() const { return thread_.lua != nullptr; }
  std::vector<std::string>& notes() const { return context_.simulation->notes; }

 private:
  int run(int argument_count);
  Progress resume(int argument_count);
  Progress commit();

  Progress abort(const Fault& fault);
  /// Ends a script that has not returned. Within its budget, its `<close>` variables are closed first.
  void close();
  /// Gives up the thread, and all that the script has made.
  void end();

  std::shared_ptr<Interpreter> interpreter_;
  Interpreter::Thread thread_;
  RequestContext context_;
  Budget budget_;
  /// Only with `on_error: allow`.
  std::unique_ptr<Checkpoint> checkpoint_;
  int status_before_ = 0;
};

}  // namespace tidegate::script
