#pragma once

#include <deque>

#include "context.hpp"

namespace tidegate::kubernetes {

/// The cluster's BackendTLSPolicies.
class BackendTls {
 public:
  explicit BackendTls(Context& context);

  /// An upstream's `tls` for a Service's port, if it has any. Throws Fault if its policy cannot be applied.
  std::optional<Part> part_for(const Object& service, std::string_view port_name, const Ancestors& ancestors);
  void write_statuses();

 private:
  struct Policy {
    const Object* object;
    json::object keys;
    std::optional<Fault> refusal;
    std::optional<Fault> unresolved;
    bool has_lost = false;
    bool has_won = false;
    Ancestors ancestors;
  };
  struct Target {
    std::string_view port_name;
    Policy* policy;
    /// The Service has no such port.
    bool is_misnamed;
  };

  void read(Policy& policy);
  std::string authorities_of(Policy& policy, std::span<const json::value> references);

  Context& context_;
  std::deque<Policy> policies_;
  /// Oldest first.
  std::map<ObjectId, std::vector<Target>> by_service_;
};

}  // namespace tidegate::kubernetes
