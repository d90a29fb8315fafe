#pragma once

#include "tidegate/gateway/options.hpp"
#include "tidegate/server/bindings.hpp"

namespace tidegate::gateway {

/// The listening sockets: those in use, and those that the process was given.
class Listeners {
 public:
  void inherit(std::vector<server::Binding> sockets);

  /// The sockets for a config. Nothing changes until `use`. Throws std::runtime_error.
  std::vector<server::Binding> bind(const Options& options, server::BindFailures& failures) const;
  void use(std::vector<server::Binding> bound) { in_use_ = std::move(bound); }
  std::vector<server::Binding>& in_use() { return in_use_; }

  /// Logs those that have come into use.
  void announce();
  /// Closes an old process's sockets that the config does not name, and warns of such activated ones.
  void drop_unused();
  /// What a new process gets.
  std::vector<server::Binding> to_hand_over() const;
  /// Lets go of all, so that the ports are free once the new process has stopped.
  void hand_over();

 private:
  bool is_in_use(const server::Binding& inherited) const;

  std::vector<server::Binding> in_use_;
  /// An activated one stays, since a later config could not bind its port.
  std::vector<server::Binding> inherited_;
  std::uint64_t last_announced_ = 0;
};

}  // namespace tidegate::gateway
