#include "invocation.hpp"

#include <re2/re2.h>

#include "handlers.hpp"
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
      end();
      co_return Progress::replied;
    }
    progress = resume(0);
  }
  co_return progress;
}

Progress Invocation::finish_simulated(Progress progress) {
  while (progress == Progress::waiting && simulate_wait(context_)) progress = resume(0);
  if (progress != Progress::waiting) return progress;
  end();
  return context_.phase == Phase::request ? Progress::replied : Progress::passed;
}

std::optional<Fault> Invocation::check() {
  lua_pushcfunction(thread_.lua, bound<check_handlers>);
  const int status = run(0);
  return status == LUA_OK && !budget_.exceeded ? std::nullopt : std::optional(fault_for(status));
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
  return abort(fault_for(status));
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

Fault Invocation::fault_for(int status) const {
  constexpr std::size_t max_size = 512;
  lua_State* lua = thread_.lua;
  Fault fault{FaultKind::error};
  if (budget_.exceeded) {
    fault = *budget_.exceeded;
  } else if (status == LUA_YIELD) {
    fault.message = "attempt to yield from outside a coroutine";
  } else if (lua_isstring(lua, -1) != 0) {
    fault.message = printable(text_at(lua, -1).substr(0, max_size));
  } else {
    fault.message = fmt::format("raised a {} as an error", luaL_typename(lua, -1));
  }

  static const RE2 located(R"(^.{1,60}?:\d+: )", RE2::Latin1);
  if (RE2::PartialMatch(fault.message, located) || fault.message.starts_with(context_.runner->name))
    return fault;
  const std::string location = location_in(lua);
  fault.message.insert(0, location.empty() ? context_.runner->name + ": " : location);
  return fault;
}

Progress Invocation::abort(const Fault& fault) {
  const Runner& runner = *context_.runner;
  http::Exchange& exchange = *context_.exchange;
  end();
  if (fault.kind == FaultKind::memory) interpreter_->reclaim_memory(budget_.max_memory);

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
  return Progress::passed;
}

void Invocation::end() {
  if (thread_.lua == nullptr) return;
  interpreter_->release(std::exchange(thread_, {}));
  context_.request_body = {};
  context_.response_body = {};
  context_.call = nullptr;
}

}  // namespace tidegate::script
