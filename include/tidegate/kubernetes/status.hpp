#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tidegate/gateway/cluster_options.hpp"
#include "tidegate/kubernetes/objects.hpp"

namespace tidegate::kubernetes {

/// What the gateway has to say of an object.
struct Status {
  /// For an Event, since an Ingress has no conditions.
  struct Warning {
    bool operator==(const Warning&) const = default;

    std::string reason;
    std::string message;
  };

  bool operator==(const Status&) const = default;

  /// Of the object as it was translated.
  std::uint64_t fingerprint = 0;
  /// Members of its `status`. They lack others' entries, and the times of transitions.
  json::object members;
  std::vector<Warning> warnings;
  /// The first thing that is wrong with it, or empty text.
  std::string fault;
};

using Statuses = std::map<ObjectId, Status>;

json::object condition(const Object& of, std::string_view type, bool holds, std::string_view reason,
                       std::string_view message);

/// The members of the object's status that must change, as they are to be. What others wrote stays in them.
json::object status_changes(const Object& object, const json::object& wanted,
                            const gateway::ClusterOptions& options, Micros now);

/// As Kubernetes writes a time, in whole seconds.
std::string timestamp_of(Micros time);

}  // namespace tidegate::kubernetes
