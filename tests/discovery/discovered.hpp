#pragma once

#include "support/eureka.hpp"
#include "support/log_capture.hpp"
#include "upstream/trio.hpp"

namespace tidegate::test {

class Discovered : public Trio {
 protected:
  /// The route "all" sends everything to the upstream "app".
  static std::string discovering(const std::string& target, const std::string& more = "") {
    return yaml("upstreams:\n  app: {discover: {$1}, $2}\nroutes:\n  - {name: all, upstream: app}\n", target,
                more);
  }

  static bool source_is(const TestGateway& gateway, const std::string& state) {
    return await_shown(gateway, "upstreams/app/discovery/state", state) == state;
  }

  static bool comes_to_answer(const TestGateway& gateway, const std::string& summary,
                              const std::string& target = "/") {
    return eventually([&] { return gateway.get(target).summary() == summary; });
  }

  static auto lines_with(const LogCapture& log, const std::string& text) {
    return std::ranges::count_if(
        log.lines(), [&](const std::string& line) { return line.find(text) != std::string::npos; });
  }

  TempDir folder;
  Eureka eureka;
};

}  // namespace tidegate::test
