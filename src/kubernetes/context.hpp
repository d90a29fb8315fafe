#pragma once

#include <unordered_map>

#include "spec.hpp"
#include "tidegate/gateway/extension.hpp"
#include "tidegate/kubernetes/translate.hpp"

namespace tidegate::kubernetes {

/// Keys of a route or an upstream, in the file's own words, with the object that answers for them.
struct Part {
  const Object* owner;
  json::object keys;
};

/// The Gateways, or the IngressClass, through which something is served.
using Ancestors = std::set<ObjectId>;

/// What the steps of one translation share.
class Context {
 public:
  Context(const std::shared_ptr<const gateway::Snapshot>& of_files, const Objects& objects,
          const gateway::Snapshot* previous);

  /// Of the namespaces that are served.
  std::vector<const Object*> oldest_first(std::initializer_list<Kind> of_kinds) const;
  /// Null if there is none.
  const Object* find(const ObjectId& id);
  /// The same for a reference, which needs a ReferenceGrant to leave its namespace. Throws Fault.
  const Object* follow(const Object& from, const ObjectId& to);
  /// Those of `publish`.
  std::vector<std::string> published_addresses();
  /// Why the Service of `publish` does not lead to this port. Empty if it does, or if there is none.
  std::string why_unpublished(int port);

  /// Before the object's first node, if it names files.
  void give_files(const Object& object, std::map<std::string, std::string, std::less<>> contents);
  /// A key is taken from the first part that has it, but for `filters`, which add up. Throws Fault.
  config::Node node_of(std::span<const Part> parts);
  /// Null for a place in a file.
  const Object* owner_of(config::Position at) const;

  Status& status_of(const Object& object);
  void note_fault(const Object& object, std::string_view message);
  /// Writes a policy's status. `conditions_for` is asked for each ancestor.
  void set_ancestors(const Object& policy, const Ancestors& ancestors,
                     const std::function<json::array(const ObjectId&)>& conditions_for);
  Translation finish();

  const gateway::Options& files;
  const gateway::ClusterOptions& options;
  gateway::Extension config;

 private:
  std::uint32_t document_of(const Object& object, config::Document document = {});
  const Object* published_service();
  bool is_granted(const Object& from, const ObjectId& to) const;

  const Objects& objects_;
  std::unordered_map<const Object*, std::uint32_t> documents_;
  std::map<std::uint32_t, const Object*> owners_;
  /// By namespace.
  TextMap<std::size_t> sizes_;
  Translation result_;
};

/// It holds unless there is a fault.
json::object condition(const Object& of, std::string_view type, const std::optional<Fault>& fault);

/// A name for a route, an upstream or a limit. One that is too long is cut, and stays distinct.
std::string bounded_name(std::string name);

}  // namespace tidegate::kubernetes
