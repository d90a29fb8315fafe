#pragma once

#include <memory>
#include <span>

#include "tidegate/routing/match.hpp"

namespace tidegate::routing {

enum class Found { yes, no, too_hard };

/// What all paths of a pattern have in common.
struct PathOutline {
  /// Their first segments. Nothing stands for one that varies.
  std::vector<std::optional<std::string>> segments;
  /// Whether more may follow.
  bool is_open = false;
  /// For an open one, what the next segment starts with.
  std::string next_start = {};
};

/// Finds one part of a request that meets all of some conditions, and none of some others.
class Solver {
 public:
  template <class Condition>
  struct Demands {
    std::vector<Condition> wanted;
    std::vector<Condition> unwanted;
  };

  enum class ValueOf { header, cookie, query };

  Solver();
  ~Solver();

  /// A normalised one.
  Found find_path(const Demands<PathPattern>& demands, std::string& path);
  /// It may be absent.
  Found find_value(const Demands<const ValueCondition*>& demands, ValueOf kind,
                   std::optional<std::string>& value);
  static Found find_method(const Demands<std::span<const std::string>>& demands, std::string& method);
  static Found find_client(const Demands<std::span<const net::Cidr>>& demands, net::Ip& client);

  PathOutline outline_of(const PathPattern& pattern);

  /// A measure of the work done so far, which does not depend on the machine.
  std::size_t steps() const { return steps_; }

 private:
  struct Automata;

  std::unique_ptr<Automata> automata_;
  std::size_t steps_ = 0;
};

}  // namespace tidegate::routing
