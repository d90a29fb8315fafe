#include "cluster_watch.hpp"

#include <algorithm>

namespace tidegate::kubernetes {

namespace {

bool is_failing(const discovery::ResourceWatch& watch) {
  return watch.query.status().state == discovery::SourceStatus::State::failing;
}

}  // namespace

ClusterWatch::ClusterWatch(discovery::Sources& sources, const gateway::ClusterOptions& options,
                           OnChange on_change, net::Job& on_status)
    : client_(sources.kubernetes_client()),
      namespaces_(options.namespaces),
      published_service_(options.publish.service),
      on_change_(std::move(on_change)) {
  const std::vector<std::string> all{""};
  const std::vector<std::string>& served = namespaces_.empty() ? all : namespaces_;
  for (const KindInfo& kind : kinds) {
    for (const std::string& namespace_name : kind.is_namespaced ? served : all)
      watch(sources, kind, namespace_name, kind.kind == Kind::secret ? "type=kubernetes.io/tls" : "");
  }
  if (const ObjectId service = ObjectId::of(Kind::service, published_service_);
      !service.name.empty() && !options.covers_namespace(service.namespace_name))
    watch(sources, info(Kind::service), service.namespace_name, "metadata.name=" + service.name);
  for (const std::string& namespace_name : served)
    watches_.push_back(sources.hold_endpoint_slices(namespace_name));
  for (const auto& each : watches_) subscriptions_.emplace_back(each->query.changed, on_status);
}

void ClusterWatch::watch(discovery::Sources& sources, const KindInfo& kind, std::string_view namespace_name,
                         std::string field_selector) {
  discovery::Collection collection{
      discovery::Collection::path_of(kind.api_version, namespace_name, kind.plural),
      std::move(field_selector), kind.is_custom(), std::bind_front(reduced, kind.kind)};
  watches_.push_back(
      std::make_shared<discovery::ResourceWatch>(sources.context(), client_, std::move(collection),
                                                 std::bind_front(&ClusterWatch::take, this, kind.kind)));
  if (kind.kind == Kind::traffic_policy || kind.kind == Kind::backend_tls_policy)
    policy_watches_.push_back(watches_.back().get());
}

void ClusterWatch::take(Kind kind, std::string_view key, const json::value* content) {
  const ObjectId id = ObjectId::of(kind, key);
  const std::shared_ptr<const Object> after =
      content != nullptr ? std::make_shared<Object>(kind, *content) : nullptr;
  const std::shared_ptr<const Object> before = std::exchange(objects_[id], after);
  if (!after) objects_.erase(id);
  if (before || after) on_change_(before.get(), after.get());
}

bool ClusterWatch::fits(const discovery::Sources& sources, const gateway::ClusterOptions& options) const {
  return client_ == sources.kubernetes_client() && namespaces_ == options.namespaces &&
         published_service_ == options.publish.service;
}

bool ClusterWatch::is_whole() const {
  return std::ranges::all_of(watches_, &discovery::ResourceWatch::has_listed);
}

bool ClusterWatch::has_current_policies() const {
  return std::ranges::none_of(policy_watches_, [](const auto* each) { return is_failing(*each); });
}

std::string ClusterWatch::error() const {
  for (const auto& each : watches_) {
    if (is_failing(*each)) return each->query.status().error;
  }
  return {};
}

}  // namespace tidegate::kubernetes
