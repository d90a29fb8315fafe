#pragma once

#include <functional>

#include <boost/json/value.hpp>

#include "tidegate/discovery/kubernetes_client.hpp"
#include "tidegate/discovery/query.hpp"
#include "tidegate/net/task_handle.hpp"
#include "tidegate/net/timer.hpp"

namespace tidegate::discovery {

/// The objects of one kind, in one namespace or in all.
struct Collection {
  /// As in /api/v1/namespaces/shop/services. Without a namespace, that of all.
  static std::string path_of(std::string_view api_version, std::string_view namespace_name,
                             std::string_view plural);

  std::string path;
  std::string field_selector = {};
  /// Its CRD may not be installed, and then it is empty.
  bool is_custom = false;
  /// Gives what is to be kept of an object, with its name, uid and version. It runs on any thread.
  std::function<boost::json::value(const boost::json::value&)> reduce = {};
};

/// Follows one collection of Kubernetes objects, of any kind: it lists them, watches from there, and lists
/// again whenever it may have missed something.
class ResourceWatch {
 public:
  /// Gets each object that is new or changed, by NAMESPACE/NAME, and null for one that has gone.
  using OnChange = std::function<void(const std::string& key, const boost::json::value* object)>;

  ResourceWatch(QueryContext& context, std::shared_ptr<const KubernetesClient> client, Collection collection,
                OnChange on_change);

  bool has_listed() const { return has_listed_; }

  Query query;

 private:
  Task<> follow();
  /// Returns whether the server knows the kind.
  Task<bool> list();
  void take_absence();
  void take_list(const std::vector<boost::json::value>& objects);
  std::string target(std::string_view parameters) const;
  Task<> watch();
  void take_event(std::string_view line);
  void take_object(const boost::json::value& object);

  QueryContext& context_;
  std::shared_ptr<const KubernetesClient> client_;
  Collection collection_;
  /// Since when the server has not known the kind.
  Time absent_since_ = never;
  OnChange on_change_;
  /// Of each object, by its key.
  TextMap<std::string> versions_;
  /// Where the next watch starts. Empty if a list must come first.
  std::string version_;
  Time version_moved_at_;
  bool has_listed_ = false;
  /// After a failure, a watch that opens proves nothing until it has lasted a while, or given an event.
  net::Callback confirm_{[this] { query.succeed(); }};
  net::Timer confirmation_{confirm_};
  net::TaskHandle task_;
};

}  // namespace tidegate::discovery
