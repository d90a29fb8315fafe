#pragma once

#include "policies.hpp"

namespace tidegate::kubernetes {

/// What a rule does with the requests that it matches.
struct Action {
  /// A route's, in the file's own words.
  json::object keys;
  /// Of the route, and then of its Services.
  Policies::Attachments policies;
  /// Why it answers 500, to this share of the requests.
  std::string refusal;
  double refused_percent = 100;
  /// Where a client without TLS is sent.
  std::optional<int> https_port;
};

/// Adds routes to the config. Of two that match alike, the earlier wins.
class RouteList {
 public:
  static constexpr std::size_t max_of_object = 1024;
  static constexpr std::size_t max_of_namespace = 20'000;
  static constexpr std::size_t max_count = 100'000;

  RouteList(Context& context, Policies& policies) : context_(context), policies_(policies) {}

  /// A route whose action cannot be carried out is closed. Gives why, if the action did not say so itself.
  /// Throws Fault if there is no route, as for a match that is wrong.
  std::string add(const Object& owner, const std::string& name, const json::object& match,
                  const Action& action);
  /// Throws Fault.
  void check_match(const Object& owner, const json::object& match);
  /// A route that answers as if there were none.
  void add_not_found(const Object& owner, const std::string& name, const json::object& match);

 private:
  /// Gives its fault, or empty text.
  std::string add_open(Part own, const Action& action);
  void add_refusing(Part own, http::Reason reason, const std::string& why);
  Part start_route(const Object& owner, const std::string& name, const json::object& match);

  Context& context_;
  Policies& policies_;
  std::size_t count_ = 0;
  TextMap<std::size_t> counts_of_namespaces_;
  std::unordered_map<const Object*, std::size_t> counts_of_objects_;
};

}  // namespace tidegate::kubernetes
