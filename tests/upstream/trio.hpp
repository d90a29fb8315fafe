#pragma once

#include <string>
#include <string_view>

#include <gmock/gmock.h>

#include "support/traffic.hpp"

namespace tidegate::test {

/// Three backends that answer with their own names.
class Trio : public testing::Test {
 protected:
  std::string over_all(std::string_view upstream = "") const {
    return balance_over({a.address(), b.address(), c.address()}, upstream);
  }

  static std::string entry(const Backend& backend, const std::string& keys) {
    return "{address: \"" + backend.address() + "\", " + keys + "}";
  }

  static std::string state_path(const Backend& backend) {
    return "upstreams/app/endpoints/" + backend.address() + "/state";
  }

  static bool becomes(const TestGateway& gateway, const Backend& backend, const std::string& state) {
    return await_shown(gateway, state_path(backend), state) == state;
  }

  static int set_drained(const TestGateway& gateway, const Backend& backend, bool drained) {
    const std::string body = drained ? R"({"drain": true})" : R"({"drain": false})";
    return gateway.admin("POST", "/upstreams/app/endpoints/" + backend.address(), body).status;
  }

  Gate gate;
  Gate later_gate;
  Backend a{answer("a")};
  Backend b{answer("b")};
  Backend c{answer("c")};
};

}  // namespace tidegate::test
