#pragma once

#include <string>
#include <string_view>

#include <boost/json.hpp>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/files.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {

/// A gateway whose route "all" runs script.lua, and then goes to `backend`. `other` is a second upstream.
class ScriptTest : public testing::Test {
 protected:
  /// `options` are further keys of the filter, and `rest` further top-level keys. The default CPU bound is
  /// one that no sanitizer reaches.
  std::string config(std::string_view options = "", std::string_view rest = "") const {
    return yaml(R"(
      upstreams: {app: {endpoints: ["$1"]}, other: {endpoints: ["$2"], retries: off}}
      routes:
        - {name: plain, match: {prefix: /plain}, respond: {body: plain}}
        - {name: all, upstream: app, filters: [{lua: {file: "$3", $5$4}}]}
      )",
                backend, other, folder / "script.lua", options,
                options.starts_with("cpu") ? "" : "cpu: 10s, ") +
           "\n" + std::string(rest.starts_with("server:") ? "" : "server: {workers: 1}\n") +
           std::string(rest);
  }

  void serve(std::string_view script, std::string_view options = "", std::string_view rest = "") {
    folder.write("script.lua", script);
    const gateway::ReloadResult result = gateway.reload(config(options, rest));
    ASSERT_THAT(result.errors, testing::IsEmpty());
  }

  boost::json::value script_status() const { return gateway.status().at("lua").at("scripts").at(0); }

  /// What a failed script last said, without its file's folder.
  std::string last_failure() const {
    const boost::json::value last = script_status().at("last_failure");
    const std::string message(last.is_null() ? "" : last.at("message").as_string().c_str());
    const std::size_t name = message.find("script.lua");
    return name == std::string::npos ? message : message.substr(name);
  }

  /// Runs the statements on line 1 of an `on_request`. Gives what they return, or else why they failed.
  std::string run(std::string_view statements, const Request& request = {}, std::string_view options = "",
                  std::string_view rest = "") {
    serve(fmt::format("local function run(request) {} end\n"
                      "function on_request(request)\n"
                      "  local results = table.pack(run(request))\n"
                      "  for i = 1, results.n do results[i] = tostring(results[i]) end\n"
                      "  return {{status = 200, body = table.concat(results, ' ')}}\n"
                      "end",
                      statements),
          options, rest);
    const Reply reply = gateway.fetch(request);
    return reply.reason() == "script_error" ? last_failure()
           : reply.reason().empty()         ? reply.body
                                            : reply.summary();
  }

  Gate gate;
  Backend backend{echo()};
  Backend other{answer("other")};
  TempDir folder;
  /// It has one worker, so that every request meets the same Lua state.
  TestGateway gateway{respond_with("ok") + "server: {workers: 1}\n"};
};

}  // namespace tidegate::test
