#pragma once

#include <deque>

#include "context.hpp"
#include "policy_spec.hpp"

namespace tidegate::kubernetes {

/// The cluster's TrafficPolicies.
class Policies {
  struct Policy;

 public:
  /// A policy at one of its targets.
  struct Attachment {
    /// Those of the keys that it has, and that no older policy sets at the same target.
    Part part(std::initializer_list<std::string_view> names) const;
    const Object& object() const;
    bool has_filters() const;
    /// Empty text if it can be applied.
    const std::string& fault() const;
    /// Tells it from the policy's other attachments.
    std::string name() const;

    Policy* policy;
    ObjectId target;
    /// A rule's or a port's name, or empty text for the whole target.
    std::string_view section;
    std::set<std::string_view> overridden = {};
  };
  using Attachments = std::vector<const Attachment*>;

  explicit Policies(Context& context);

  /// Reads what refers to Services. Those may have policies too, so this is a step of its own.
  void resolve(const std::function<PolicyScope(const Object& policy)>& scope_of);
  /// Those of the section first, and then oldest first.
  Attachments attached_to(const Object& target, std::string_view section, const Ancestors& ancestors);
  /// For a fault that only shows in a route or an upstream. Other objects are passed over.
  void blame(const Object& object, const std::string& message);
  void write_statuses();

 private:
  struct Policy {
    const Object* object;
    json::object keys;
    std::string fault;
    /// It closes only the routes in which it shows.
    std::string fault_in_use;
    std::vector<const Attachment*> attachments;
    std::set<ObjectId> missing_targets;
    Ancestors ancestors;
    bool is_used = false;
  };

  void attach(Policy& policy, const json::value& reference);
  void check(Policy& policy, json::object keys);
  static json::object accepted(const Policy& policy, const ObjectId& ancestor);

  Context& context_;
  std::deque<Policy> policies_;
  std::map<ObjectId, std::deque<Attachment>> by_target_;
};

}  // namespace tidegate::kubernetes
