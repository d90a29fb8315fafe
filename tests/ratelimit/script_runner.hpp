#pragma once

#include <gtest/gtest.h>

#include "support/redis_server.hpp"
#include "tidegate/ratelimit/scripts.hpp"

namespace tidegate::test {

namespace scripts = ratelimit::scripts;

/// Runs the limits' scripts in a real Redis, on the test's clock.
class ScriptRunner {
 protected:
  static constexpr std::string_view test_clock = "local now = tonumber(table.remove(ARGV))\n";

  std::string load(const std::string& script) { return redis.command({"SCRIPT", "LOAD", script}).text; }

  scripts::Numbers run(const std::string& sha, const std::string& key, scripts::Numbers arguments,
                       Micros now) {
    std::vector<std::string> command{"EVALSHA", sha, "1", key};
    arguments.push_back(now);
    for (const std::int64_t argument : arguments) command.push_back(std::to_string(argument));
    const RedisReply reply = redis.command(command);
    if (reply.is_error) throw std::runtime_error(reply.text);
    // Redis's own clock, which expires keys, is not the test's.
    EXPECT_NE(redis.command({"PTTL", key}).integer(), -1);
    redis.command({"PEXPIRE", key, "600000"});
    scripts::Numbers numbers;
    for (const RedisReply& item : reply.items) numbers.push_back(item.integer());
    return numbers;
  }

  RedisServer redis;
};

}  // namespace tidegate::test
