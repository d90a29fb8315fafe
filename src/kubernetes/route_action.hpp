#pragma once

#include "backends.hpp"
#include "route_list.hpp"

namespace tidegate::kubernetes {

/// The filters, backends and timeouts of one rule of an HTTPRoute or a GRPCRoute.
class RuleAction {
 public:
  RuleAction(const json::value& rule, const Caller& caller, Backends& backends);

  /// A redirect depends on the port of the listener.
  Action at_port(int listener_port) const;
  bool depends_on_port() const { return keeps_port_; }

  /// The first reference that leads nowhere.
  std::optional<Fault> unresolved;
  /// Why the whole rule is closed, if not for its references.
  std::optional<Fault> invalid;

 private:
  void add_filter(const json::value& filter);
  void add_entry(std::string_view type, json::object options);
  void add_header_edits(std::string_view type, const json::value& edits);
  void add_redirect(const json::value& redirect);
  void add_rewrite(const json::value& rewrite);
  void add_mirror(const json::value& mirror);
  void add_cors(const json::value& cors);
  void add_backends(std::span<const json::value> references);
  void add_timeouts(const json::value& timeouts);
  /// Nothing if it leads nowhere, and then `why_not` says why.
  std::optional<Backend> resolve(const json::value& reference, const Caller& caller, std::string& why_not);

  const Caller& caller_;
  Backends& backends_;
  Action action_;
  json::object rewrite_;
  bool keeps_port_ = false;
};

}  // namespace tidegate::kubernetes
