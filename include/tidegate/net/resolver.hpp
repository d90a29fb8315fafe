#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tidegate/net/address.hpp"
#include "tidegate/net/blocking_pool.hpp"
#include "tidegate/net/task.hpp"

namespace tidegate::net {

/// Looks names up off the workers.
class Resolver {
 public:
  /// Gives a name's addresses as text, or none if it has no record. Throws std::runtime_error if there is no
  /// answer. It may block.
  using Lookup = std::function<std::vector<std::string>(const std::string& name)>;

  struct Answer {
    /// Sorted, and empty on failure.
    std::vector<Ip> addresses;
    std::string error;
    /// Whether the failure is an answer: that the name has no record.
    bool has_no_record = false;
  };

  /// Without a `lookup`, it asks the system's resolver.
  explicit Resolver(Lookup lookup = {});
  /// For the lookups that begin from now on.
  void set_lookup(Lookup lookup);

  /// `done` runs later, on the calling worker.
  void resolve(const std::string& name, std::function<void(const Answer&)> done);
  /// The same for a coroutine, which may be cancelled.
  Task<Answer> resolve(std::string name);

 private:
  Lookup lookup_;
  BlockingPool threads_{"dns", 64, 100'000};
};

}  // namespace tidegate::net
