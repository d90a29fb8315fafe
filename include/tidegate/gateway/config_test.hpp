#pragma once

#include "tidegate/routing/match.hpp"
#include "tidegate/routing/sample_request.hpp"

namespace tidegate::gateway {

/// What is to become of a request. Each is checked only if it is given, and empty text stands for "none".
struct Expectation {
  void describe(config::Fields& fields);

  std::optional<std::string> route;
  std::optional<std::string> upstream;
  std::optional<std::string> target;
  std::optional<std::string> host;
  std::optional<std::string> consumer;
  std::optional<std::string> plan;
  std::optional<int> status;
  std::optional<std::string> reason;
  config::Named<routing::ValueCondition> headers;
  config::Named<routing::ValueCondition> response_headers;
};

/// An entry of `tests`.
struct ConfigTest {
  void describe(config::Fields& fields);

  std::string name;
  routing::SampleRequest request;
  Expectation expect;
  config::Position at;
};

}  // namespace tidegate::gateway
