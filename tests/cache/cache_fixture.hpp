#pragma once

#include <boost/json.hpp>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/backend.hpp"
#include "support/test_gateway.hpp"
#include "support/wait.hpp"
#include "support/yaml.hpp"

namespace tidegate::test {

inline const Header for_an_hour{"Cache-Control", "max-age=3600"};
/// Beside `for_an_hour`, it makes a reply stale from the start, so that no test waits for that.
inline const Header past_its_hour{"Age", "3700"};

/// Its body is the request's place among the backend's, so an answer from the cache repeats a number.
inline Handler numbered(const Headers& headers = {for_an_hour}, int status = 200) {
  return [=](Exchange& exchange) { exchange.reply({status, headers, std::to_string(exchange.index())}); };
}

/// The parameters of its Cache-Status, without the time to live.
inline std::string cache_status(const Reply& reply) {
  const std::string status = reply.headers.get("Cache-Status");
  return status.substr(0, status.find("; ttl="))
      .substr(std::min(status.size(), std::string("tidegate; ").size()));
}

/// A gateway whose route "all" goes to `backend`.
class CacheTest : public testing::Test {
 protected:
  /// `route` and `upstream` are further keys of those, and `rest` further top-level keys.
  std::string config(std::string_view filters, std::string_view rest = "", std::string_view route = "",
                     std::string_view upstream = "") const {
    return proxy_to(backend, upstream,
                    fmt::format("filters: [{}]{}{}", filters, route.empty() ? "" : ", ", route)) +
           std::string(rest) + "\n";
  }

  void serve(std::string_view filters = "cache", std::string_view rest = "", std::string_view route = "",
             std::string_view upstream = "") {
    ASSERT_THAT(gateway.reload(config(filters, rest, route, upstream)).errors, testing::IsEmpty());
  }

  std::string body_of(const std::string& target = "/", const Headers& headers = {}) const {
    return gateway.get(target, headers).body;
  }
  Reply purge(const std::string& body) const { return gateway.admin("POST", "/cache/purge", body); }

  /// What `explain` says of the first filter.
  std::string explanation(const boost::json::object& headers = {}) const {
    const boost::json::object question{{"url", "http://gateway.test/"}, {"headers", headers}};
    const Reply reply = gateway.admin("POST", "/explain", boost::json::serialize(question));
    return boost::json::parse(reply.body).at("filters").at(0).at("detail").as_string().c_str();
  }

  /// Over one connection, on which a request is taken up before the next. Returns once all have been.
  std::vector<Call> start_all(const std::vector<Request>& requests) {
    Client client = gateway.client({.version = Version::http2});
    std::vector<Call> calls;
    calls.reserve(requests.size());
    for (const Request& request : requests) calls.push_back(client.start(request));
    EXPECT_EQ(client.get("/%zz").reason(), "bad_request");
    return calls;
  }

  Gate gate;
  Backend backend{numbered()};
  TestGateway gateway{respond_with("ok")};
};

}  // namespace tidegate::test
