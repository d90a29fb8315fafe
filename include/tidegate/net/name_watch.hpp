#pragma once

#include <functional>
#include <memory>
#include <string>

#include "tidegate/net/lifetime.hpp"
#include "tidegate/net/resolver.hpp"
#include "tidegate/net/timer.hpp"

namespace tidegate::net {

/// Keeps a name's addresses fresh. A failed lookup keeps the last answer, and so does an empty one until it
/// has lasted three refreshes.
class NameWatch final : Job {
 public:
  static constexpr int empty_answers_to_believe = 3;

  /// `on_change` runs after the first lookup, and after each that changes the addresses or the error.
  NameWatch(Resolver& resolver, std::string name, Duration refresh, std::function<void()> on_change);

  void set_refresh(Duration refresh);

  bool looked_up() const { return last_lookup_ != Time{}; }
  /// Whether `addresses` is an answer, if only one of none.
  bool is_known() const { return is_known_; }
  const std::vector<Ip>& addresses() const { return addresses_; }
  const std::string& error() const { return error_; }

 private:
  void run() override;
  void take(const Resolver::Answer& answer);

  Resolver& resolver_;
  std::string name_;
  Duration refresh_;
  std::function<void()> on_change_;
  std::vector<Ip> addresses_;
  std::string error_;
  Time last_lookup_{};
  int empty_answers_ = 0;
  bool is_known_ = false;
  Timer timer_{*this};
  Lifetime lifetime_;
};

}  // namespace tidegate::net
