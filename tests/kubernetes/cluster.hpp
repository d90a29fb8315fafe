#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/certificates.hpp"
#include "tidegate/gateway/explain.hpp"
#include "tidegate/kubernetes/translate.hpp"

namespace tidegate::test {

using kubernetes::Kind;
using kubernetes::ObjectId;

boost::json::value json_of_yaml(std::string_view text);

/// Objects, and what they translate to. It starts with the class `tidegate`, the Gateway edge/main that takes
/// every namespace's routes on port 80, and the Services shop/a, shop/b and shop/c with the port 80.
class Cluster : public testing::Test {
 protected:
  Cluster();

  /// `key` is NAMESPACE/NAME, or NAME. Each new object is younger than the last.
  void put_whole(Kind kind, std::string_view key, boost::json::value object);
  void put(Kind kind, std::string_view key, std::string_view spec, std::string_view metadata = "{}");
  void remove(Kind kind, std::string_view key);
  void put_gateway(std::string_view key, std::string_view listeners, std::string_view more = "");
  /// An HTTPRoute of edge/main.
  void put_route(std::string_view key, std::string_view rules, std::string_view more = "");
  void put_secret(std::string_view key, const Identity& identity);
  /// The file, beside `discovery`.
  void configure(std::string_view text);

  const kubernetes::Translation& translation();
  gateway::Explanation explain(std::string url, config::Named<std::string> headers = {},
                               std::string method = "GET");
  /// The upstream, the gateway's own answer, or the reason of its refusal.
  std::string answer(std::string url, config::Named<std::string> headers = {}, std::string method = "GET");
  /// As /config shows them.
  boost::json::value route(std::string_view name);
  boost::json::value upstream(std::string_view name);

  boost::json::value status(Kind kind, std::string_view key);
  /// As in "False NoMatchingParent", of the conditions at that JSON pointer of the status.
  std::string verdict(Kind kind, std::string_view key, std::string_view type, std::string_view under = "");
  std::string route_verdict(std::string_view key, std::string_view type = "Accepted");
  std::string fault(Kind kind, std::string_view key);

  kubernetes::Objects objects;
  server::BindFailures bind_failures;

 private:
  std::shared_ptr<const gateway::Snapshot> of_files_;
  kubernetes::Translation translation_;
  bool is_translated_ = false;
  Micros clock_ = 0;
};

}  // namespace tidegate::test
