#pragma once

#include <functional>

#include <boost/json/value.hpp>

#include "kubernetes_client.hpp"
#include "query.hpp"
#include "tidegate/net/task_handle.hpp"
#include "tidegate/net/timer.hpp"

namespace tidegate::discovery {

/// Follows one collection of Kubernetes objects, of any kind: it lists them, watches from there, and lists
/// again whenever it may have missed something.
class ResourceWatch {
 public:
  /// Gets each object that is new or changed, by NAMESPACE/NAME, and null for one that has gone.
  using OnChange = std::function<void(const std::string& key, const boost::json::value* object)>;

  /// `path` is the collection's, as in /api/v1/namespaces/shop/services.
  ResourceWatch(QueryContext& context, std::shared_ptr<const KubernetesClient> client, std::string path,
                OnChange on_change);

  bool has_listed() const { return has_listed_; }

  Query query;

 private:
  Task<> follow();
  Task<> list();
  Task<> watch();
  void take_event(std::string_view line);
  void take_object(const boost::json::value& object);

  QueryContext& context_;
  std::shared_ptr<const KubernetesClient> client_;
  std::string path_;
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
