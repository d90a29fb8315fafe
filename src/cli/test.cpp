#include <fstream>

#include <fmt/format.h>

#include "commands.hpp"
#include "tidegate/net/worker.hpp"
#include "tidegate/review/test_runner.hpp"

namespace tidegate::cli {

int test(const std::string& config, const std::string& junit_file, const Flags& flags) {
  const auto snapshot = load_or_print_errors(config, flags);
  if (!snapshot) return exit_failed;
  std::vector<review::TestResult> results;
  net::Worker("test").call([&] {
    for (const gateway::ConfigTest& each : snapshot->options.tests)
      results.push_back(review::run_test(*snapshot, each));
  });
  std::size_t failed = 0;
  for (const review::TestResult& result : results) {
    failed += result.failures.empty() ? 0 : 1;
    for (const std::string& failure : result.failures)
      print_finding({config::Finding::Level::error, result.file, result.at.line, result.at.column,
                     fmt::format("{}: {}", result.name, failure)},
                    flags, stdout);
  }
  if (!junit_file.empty() && !(std::ofstream(junit_file) << review::junit_report(results) << std::flush))
    throw std::runtime_error(fmt::format("cannot write {}: {}", junit_file, errno_text(errno)));
  if (results.empty()) {
    print_finding(
        {config::Finding::Level::error, config, 0, 0, "there are no tests; list some under \"tests\""},
        flags);
    return exit_failed;
  }
  fmt::print("{} passed, {} failed\n", results.size() - failed, failed);
  return failed == 0 ? exit_ok : exit_failed;
}

}  // namespace tidegate::cli
