#include "invocation.hpp"

#include "fault_message.hpp"
#include "handlers.hpp"
#include "log_fields.hpp"
#include "tidegate/base/json_writer.hpp"
#include "tidegate/telemetry/script_fields.hpp"
#include "waits.hpp"

namespace tidegate::script {

Invocation::Invocation(const Runner& runner, http::Exchange* exchange,
                       std::shared_ptr<Interpreter> interpreter, bool is_simulated)
    : interpreter_(std::move(interpreter)),
      thread_(interpreter_->take_thread()),
      context_{&runner, exchange, interpreter_->next_serial()},
      budget_{runner.options.cpu, runner.environment->max_memory} {
  if (is_simulated)
    context_.simulation = std::make_unique<Simulation>(runner.environment->shared->max_bytes());
}

Progress Invocation::start(Phase phase) {
  http::Exchange& exchange = *context_.exchange;
  if (context_.runner->options.on_error == RunOptions::OnError::allow)
    checkpoint_ = std::make_unique<Checkpoint>(exchange, phase);
  status_before_ = exchange.response.status;

  const int argument_count = lua_gettop(thread_.lua);
  lua_pushcfunction(thread_.lua,
                    phase == Phase::request ? bound<run_request_handler> : bound<run_response_handler>);
  lua_insert(thread_.lua, 1);
  return resume(argument_count);
}

Task<Progress> Invocation::finish(Progress progress) {
  while (progress == Progress::waiting) {
    const bool is_served = co_await serve_wait(context_);
    if (!is_served) {
      close();
      co_return Progress::replied;
    }
    progress = resume(0);
  }
  co_return progress;
}

Progress Invocation::finish_simulated(Progress progress) {
  while (progress == Progress::waiting && simulate_wait(context_)) progress = resume(0);
  if (progress != Progress::waiting) return progress;
  if (context_.phase == Phase::response) notes().emplace_back("stops at response:body()");
  end();
  return context_.phase == Phase::request ? Progress::replied : Progress::passed;
}

std::optional<Fault> Invocation::check() {
  lua_pushcfunction(thread_.lua, bound<check_handlers>);
  const int status = run(0);
  return status == LUA_OK && !budget_.exceeded
             ? std::nullopt
             : std::optional(describe_fault(thread_.lua, status, budget_, *context_.runner));
}

int Invocation::run(int argument_count) {
  context_.wait = Wait::none;
  const Duration before = budget_.cpu.spent();
  const int status = interpreter_->resume(thread_, argument_count, context_, budget_);
  if (!context_.simulation) context_.runner->stats->add_cpu(budget_.cpu.spent() - before);
  return status;
}

Progress Invocation::resume(int argument_count) {
  const int status = run(argument_count);
  if (!budget_.exceeded && status == LUA_OK) return commit();
  if (!budget_.exceeded && status == LUA_YIELD && context_.wait != Wait::none) return Progress::waiting;
  return abort(describe_fault(thread_.lua, status, budget_, *context_.runner));
}

Progress Invocation::commit() {
  Progress progress = Progress::passed;
  if (context_.reply) {
    send_reply(context_);
    progress = Progress::replied;
  } else if (context_.phase == Phase::response) {
    commit_response(context_, status_before_);
  } else {
    commit_request(context_);
    if (context_.has_response_handler) return Progress::wants_response;
  }
  end();
  return progress;
}

Progress Invocation::abort(const Fault& fault) {
  const Runner& runner = *context_.runner;
  http::Exchange& exchange = *context_.exchange;
  close();
  if (fault.kind == FaultKind::memory) interpreter_->reclaim_memory(*runner.script, budget_.max_memory);

  const std::string_view sequel = checkpoint_ ? "; the request goes on without it" : "";
  if (context_.simulation) {
    notes().push_back(fmt::format("fails: {}{}", fault.message, sequel));
  } else {
    runner.stats->add_fault(fault.kind, fault.message);
    if (runner.fault_log.allows(net::now()))
      log::error("a script failed: {}{} (request {})", fault.message, sequel, exchange.request_id());
  }

  if (!checkpoint_) {
    exchange.refuse(http::Reason::script_error, fault.message);
    return Progress::replied;
  }
  checkpoint_->restore(exchange);
  std::string json;
  append_json_string(json, fault.message);
  telemetry::set_script_field(exchange, allowed_failure_field, json);
  return Progress::passed;
}

void Invocation::close() {
  if (!budget_.exceeded) interpreter_->close(std::exchange(thread_, {}), context_, budget_);
  end();
}

void Invocation::end() {
  if (thread_.lua != nullptr) interpreter_->release(std::exchange(thread_, {}));
  context_.request_body = {};
  context_.response_body = {};
  context_.call = nullptr;
}

}  // namespace tidegate::script
