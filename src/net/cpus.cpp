#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>

#include <sched.h>

#include "tidegate/net/cgroups.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::net {

namespace {

namespace fs = std::filesystem;

double quota_in(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::ceil(quota / period) : HUGE_VAL;
}

/// The tightest quota of this process's cgroups and their parents, in cgroup v1 or v2.
double cpu_quota() {
  double tightest = HUGE_VAL;
  for (const fs::path& group : cgroup_folders()) tightest = std::min(tightest, quota_in(group));
  return tightest;
}

}  // namespace

std::size_t usable_cpus() {
  cpu_set_t allowed{};
  const double count = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : std::thread::hardware_concurrency();
  return static_cast<std::size_t>(std::max(1.0, std::min(count, cpu_quota())));
}

}  // namespace tidegate::net
