#pragma once

#include "tidegate/gateway/snapshot.hpp"

namespace tidegate::review {

struct TestResult {
  std::string name;
  std::string file;
  config::Position at;
  /// Each says what was expected, and what came.
  std::vector<std::string> failures;
};

/// Takes the request through the router and the filters that serve traffic. It sends nothing, and uses up no
/// limit. It needs a worker that may block.
TestResult run_test(const gateway::Snapshot& snapshot, const gateway::ConfigTest& test);

/// What a test would find. Empty text stands for "none".
struct Fate {
  std::string route;
  std::string upstream;
  std::string target;
  std::string host;
  int status = 0;
};

/// It needs a worker that may block. Throws config::Invalid for an invalid request.
Fate fate_of(const gateway::Snapshot& snapshot, const routing::SampleRequest& request);

std::string junit_report(const std::vector<TestResult>& results);

}  // namespace tidegate::review
