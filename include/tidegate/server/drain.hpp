#pragma once

#include "tidegate/net/lifeline.hpp"
#include "tidegate/server/workforce.hpp"

namespace tidegate::server {

/// The way to a stop: it serves on for `drain_delay`, closes the listeners, and waits for the connections.
class Drain final : net::Job {
 public:
  using CurrentOptions = std::function<const ServerOptions&()>;

  Drain(CurrentOptions options, Workforce& workforce, std::vector<Binding>& bindings,
        std::function<void()> done);

  bool closed_listeners() const { return give_up_at_ != never; }

 private:
  void run() override;

  /// The config can still change during the delay.
  const CurrentOptions options_;
  Workforce& workforce_;
  std::vector<Binding>& bindings_;
  const std::function<void()> done_;
  Time give_up_at_ = never;
  net::Timer timer_{*this};
  net::Lifeline lifeline_;
};

}  // namespace tidegate::server
