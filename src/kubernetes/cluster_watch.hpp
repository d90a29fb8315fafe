#pragma once

#include <list>

#include "tidegate/discovery/resource_watch.hpp"
#include "tidegate/discovery/sources.hpp"
#include "tidegate/gateway/cluster_options.hpp"
#include "tidegate/kubernetes/objects.hpp"

namespace tidegate::kubernetes {

/// Keeps a view of all the objects that a config is made of.
class ClusterWatch {
 public:
  /// Either may be null.
  using OnChange = std::function<void(const Object* before, const Object* after)>;

  /// `on_status` is woken when a watch has listed, fails or works again.
  ClusterWatch(discovery::Sources& sources, const gateway::ClusterOptions& options, OnChange on_change,
               net::Job& on_status);

  /// Whether it would watch the same with these.
  bool fits(const discovery::Sources& sources, const gateway::ClusterOptions& options) const;
  /// Whether every watch has listed.
  bool is_whole() const;
  /// Otherwise a new route could be served without the policy that guards it.
  bool has_current_policies() const;
  /// That of the first watch that fails, or empty text.
  std::string error() const;
  const Objects& objects() const { return objects_; }

 private:
  void watch(discovery::Sources& sources, const KindInfo& kind, std::string_view namespace_name,
             std::string field_selector);
  void take(Kind kind, std::string_view key, const json::value* content);

  const std::shared_ptr<const discovery::KubernetesClient> client_;
  const std::vector<std::string> namespaces_;
  const std::string published_service_;
  const OnChange on_change_;
  Objects objects_;
  std::vector<std::shared_ptr<const discovery::ResourceWatch>> watches_;
  std::vector<const discovery::ResourceWatch*> policy_watches_;
  std::list<net::Event::Subscription> subscriptions_;
};

}  // namespace tidegate::kubernetes
