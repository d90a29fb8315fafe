#pragma once

#include <string>

#include "spring_boot.hpp"

namespace tidegate::importers {

/// The settings of one Hystrix command, over the defaults of all.
class HystrixCommand {
 public:
  HystrixCommand(const SpringBoot& boot, const std::string& key);

  /// In milliseconds. 0 if it is off.
  double timeout(double otherwise) const;
  /// Hystrix's defaults are ours, so this is empty unless something is set.
  Yaml breaker(Notes& notes) const;
  bool is_isolated_by_threads(bool otherwise) const;
  Yaml semaphore(std::int64_t otherwise) const;

 private:
  Layers settings_;
};

/// The bulkhead that stands for a Hystrix thread pool.
Yaml hystrix_thread_pool(const SpringBoot& boot, const std::string& key);

}  // namespace tidegate::importers
