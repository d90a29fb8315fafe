#pragma once

#include "tidegate/gateway/snapshot.hpp"

namespace tidegate::gateway {

/// Adds what a cluster's objects define to a copy of the files' config. Each definition stands or falls
/// alone, and can refer only to the upstreams that were added here.
class Extension {
 public:
  using Fault = std::optional<config::Problem>;

  /// State that it shares by name with `previous`, which may be null, is the same state.
  Extension(const std::shared_ptr<const Snapshot>& of_files, const Snapshot* previous);
  ~Extension();

  /// Gives the number for the positions of its nodes. It is confined, whatever it says.
  std::uint32_t add_document(config::Document document);
  /// It takes the place of any listener with its address.
  void put_listener(std::shared_ptr<server::ListenerOptions> listener);
  bool has_upstream(const std::string& name) const;
  /// While `fingerprint` stays the same, the node is not read again.
  Fault add_upstream(const std::string& name, const config::Node& node, std::uint64_t fingerprint);
  /// `adjust` may change the options once they have been read.
  Fault add_route(const config::Node& node, const std::function<void(proxy::RouteOptions&)>& adjust);
  /// Reads options that are not added.
  Fault check(const config::Node& node, const config::Fields::Describe& describe);

  /// For what is costly to make again at each change.
  runtime::StateStore& state();
  std::shared_ptr<const Snapshot> finish();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tidegate::gateway
