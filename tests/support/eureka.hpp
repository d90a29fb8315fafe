#pragma once

#include <boost/json.hpp>

#include "support/backend.hpp"

namespace tidegate::test {

/// Stands in for a Eureka server, with the replies that its REST API documents.
class Eureka {
 public:
  static boost::json::object instance(const Backend& backend, const std::string& status = "UP") {
    return {{"hostName", "container-1"},
            {"ipAddr", "127.0.0.1"},
            {"status", status},
            {"port", {{"$", backend.port()}, {"@enabled", "true"}}},
            {"securePort", {{"$", 443}, {"@enabled", "false"}}},
            {"dataCenterInfo", {{"name", "MyOwn"}}}};
  }

  /// Each application's `instance`, by its name.
  void list(const std::map<std::string, boost::json::value>& applications) {
    boost::json::array listed;
    for (const auto& [name, instances] : applications)
      listed.push_back(boost::json::object{{"name", name}, {"instance", instances}});
    const std::string body = serialize(boost::json::object{
        {"applications", {{"versions__delta", "1"}, {"apps__hashcode", ""}, {"application", listed}}}});
    server.set_handler([body](Exchange& exchange) {
      const Request& request = exchange.request();
      const bool wants_json = request.headers.get("Accept") == "application/json";
      exchange.reply({.status = request.target == "/eureka/apps/" ? 200 : 404,
                      .body = wants_json ? body : "<applications/>"});
    });
  }

  std::string url() const { return "http://" + server.address() + "/eureka"; }
  /// The top-level block, with further keys in flow style.
  std::string block(const std::string& more = "") const {
    return "discovery: {eureka: {urls: \"" + url() + "\", refresh: 20ms}, " + more + "}\n";
  }

  Backend server{answer("", 403)};
};

}  // namespace tidegate::test
