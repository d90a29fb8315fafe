#include "tidegate/server/drain.hpp"

#include "tidegate/base/events.hpp"
#include "tidegate/base/log.hpp"

namespace tidegate::server {

Drain::Drain(CurrentOptions options, WorkerPool& workers, std::vector<Binding>& bindings, bool has_successor,
             std::function<bool()> needs_listeners, std::function<void()> done)
    : options_(std::move(options)),
      workers_(workers),
      bindings_(bindings),
      has_successor_(has_successor),
      needs_listeners_(std::move(needs_listeners)),
      done_(std::move(done)) {
  events::info(events::Kind::process, "draining");
  timer_.set_after(has_successor ? 0s : options_().drain_delay);
}

void Drain::run() {
  timer_.clear();
  if (!closed_listeners()) {
    if (!has_successor_ && needs_listeners_()) return timer_.set_after(10ms);
    give_up_at_ = net::now() + options_().drain_timeout;
    for (Binding& binding : bindings_) {
      if (!binding.is_admin) binding.socket.reset();
    }
    const auto drain = [has_successor = has_successor_](ConnectionHandler& handler) {
      handler.drain(has_successor);
    };
    return workers_.post_to_all(drain, lifetime_.guard([this] {
      for (const auto& member : workers_.balancer().members)
        last_closes_.emplace_back(member.connections->reached_zero(), static_cast<net::Job&>(*this));
      wake();
    }));
  }
  const std::size_t left = workers_.balancer().connections();
  if (left > 0 && net::now() < give_up_at_) return timer_.set(give_up_at_);
  if (left > 0) log::warn("the drain's time is up, with {} connections left", left);
  last_closes_.clear();
  cancel_wake();
  // Their requests are then logged and traced before the exit.
  workers_.post_to_all(&ConnectionHandler::close_connections, lifetime_.guard([this] { done_(); }));
}

}  // namespace tidegate::server
