#include "tidegate/script/runner.hpp"

#include "invocation.hpp"

namespace tidegate::script {

namespace {

/// A filter that wraps this one may send a request through it again, which starts anew.
std::optional<Invocation>& invocation_of(const Runner& runner, http::Exchange& exchange) {
  return exchange.state_of<std::optional<Invocation>>(&runner);
}

}  // namespace

std::vector<std::string> Runner::check() const {
  Invocation invocation(*this, nullptr, std::make_shared<Interpreter>(), true);
  if (const std::optional<Fault> fault = invocation.check()) throw config::Invalid(fault->message);
  return invocation.notes();
}

Progress Runner::begin_request(http::Exchange& exchange) const {
  stats->requests.add();
  return invocation_of(*this, exchange)
      .emplace(*this, &exchange, Interpreter::of_worker(), false)
      .start(Phase::request);
}

Task<Progress> Runner::finish_request(http::Exchange& exchange) const {
  return invocation_of(*this, exchange).value().finish(Progress::waiting);
}

Task<> Runner::handle_response(http::Exchange& exchange) const {
  Invocation& invocation = invocation_of(*this, exchange).value();
  const Progress progress = invocation.start(Phase::response);
  if (progress == Progress::waiting) co_await invocation.finish(progress);
}

Progress Runner::simulate_request(http::Exchange& exchange, std::vector<std::string>& notes) const {
  Invocation& invocation =
      invocation_of(*this, exchange).emplace(*this, &exchange, Interpreter::of_worker(), true);
  const Progress progress = invocation.finish_simulated(invocation.start(Phase::request));
  notes = invocation.notes();
  return progress;
}

void Runner::simulate_response(http::Exchange& exchange, std::vector<std::string>& notes) const {
  std::optional<Invocation>& invocation = invocation_of(*this, exchange);
  if (!invocation || !invocation->wants_response()) return;
  invocation->finish_simulated(invocation->start(Phase::response));
  notes = invocation->notes();
}

}  // namespace tidegate::script
