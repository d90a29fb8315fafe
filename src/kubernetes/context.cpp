#include "context.hpp"

#include <algorithm>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "tidegate/base/hash.hpp"

namespace tidegate::kubernetes {

using config::Node;

namespace {

// A policy is read once for each of its routes, so objects of a few KiB could come to any size.
constexpr std::size_t max_size_of_namespace = 128 * 1024 * 1024;
// The CRDs allow no more.
constexpr std::size_t max_ancestors = 16;

std::shared_ptr<Node> node_from(const json::value& value, config::Position at, std::size_t& size) {
  auto node = std::make_shared<Node>(Node{Node::Kind::null, at});
  if (const json::object* members = value.if_object()) {
    node->kind = Node::Kind::map;
    for (const auto& member : *members) {
      node->entries.push_back({std::string(member.key()), at, node_from(member.value(), at, size)});
      size += member.key().size();
    }
  } else if (const json::array* items = value.if_array()) {
    node->kind = Node::Kind::list;
    for (const json::value& item : *items) node->items.push_back(node_from(item, at, size));
  } else if (!value.is_null()) {
    node->kind = Node::Kind::scalar;
    node->is_plain = !value.is_string();
    node->text = value.is_string()   ? std::string(text_at(value, {}))
                 : value.is_double() ? fmt::to_string(value.get_double())
                                     : json::serialize(value);
  }
  size += sizeof(Node) + node->text.size();
  return node;
}

}  // namespace

Context::Context(const std::shared_ptr<const gateway::Snapshot>& of_files, const Objects& objects,
                 const gateway::Snapshot* previous)
    : files(of_files->options),
      options(files.kubernetes.value()),
      config(of_files, previous),
      objects_(objects) {}

std::vector<const Object*> Context::oldest_first(std::initializer_list<Kind> of_kinds) const {
  std::vector<const Object*> found;
  for (const Kind kind : of_kinds) {
    for (auto entry = objects_.lower_bound({kind}); entry != objects_.end() && entry->first.kind == kind;
         ++entry) {
      if (!info(kind).is_namespaced || options.covers_namespace(entry->first.namespace_name))
        found.push_back(entry->second.get());
    }
  }
  std::ranges::sort(found, [](const Object* one, const Object* other) { return one->is_older_than(*other); });
  return found;
}

const Object* Context::find(const ObjectId& id) {
  result_.consulted.insert(id);
  const auto found = objects_.find(id);
  const bool is_covered = id.namespace_name.empty() || options.covers_namespace(id.namespace_name);
  return found != objects_.end() && is_covered ? found->second.get() : nullptr;
}

const Object* Context::follow(const Object& from, const ObjectId& to) {
  if (to.namespace_name != from.namespace_name && !is_granted(from, to))
    throw Fault("RefNotPermitted", fmt::format("no ReferenceGrant lets a {} in {} refer to {}",
                                               info(from.kind).name, from.namespace_name, to.title()));
  return find(to);
}

bool Context::is_granted(const Object& from, const ObjectId& to) const {
  const auto is_source = [&](const json::value& entry) {
    return refers_to(entry, from.kind) && text_at(entry, {"namespace"}) == from.namespace_name;
  };
  const auto is_target = [&](const json::value& entry) {
    return refers_to(entry, to.kind) &&
           (value_at(entry, {"name"}).is_null() || text_at(entry, {"name"}) == to.name);
  };
  for (auto grant = objects_.lower_bound({Kind::reference_grant, to.namespace_name});
       grant != objects_.end() && grant->first.kind == Kind::reference_grant &&
       grant->first.namespace_name == to.namespace_name;
       ++grant) {
    const json::value& spec = grant->second->spec();
    if (std::ranges::any_of(items_at(spec, {"from"}), is_source) &&
        std::ranges::any_of(items_at(spec, {"to"}), is_target))
      return true;
  }
  return false;
}

const Object* Context::published_service() {
  const ObjectId id = ObjectId::of(Kind::service, options.publish.service);
  result_.consulted.insert(id);
  const auto found = objects_.find(id);
  return found != objects_.end() ? found->second.get() : nullptr;
}

std::string Context::why_unpublished(int port) {
  const Object* service = published_service();
  const auto is_wanted = [&](const json::value& entry) { return integer_at(entry, {"port"}) == port; };
  if (service == nullptr || std::ranges::any_of(items_at(service->spec(), {"ports"}), is_wanted)) return {};
  return fmt::format("the gateway's {} has no port {}", service->title(), port);
}

std::vector<std::string> Context::published_addresses() {
  const Object* found = published_service();
  if (found == nullptr) return options.publish.addresses;
  const Object& service = *found;
  std::vector<std::string> addresses;
  const auto add = [&](std::string_view address) {
    if (!address.empty() && address != "None") addresses.emplace_back(address);
  };
  for (const json::value& entry : items_at(service.status(), {"loadBalancer", "ingress"}))
    add(unless_empty(text_at(entry, {"ip"})).value_or(text_at(entry, {"hostname"})));
  for (const json::value& address : items_at(service.spec(), {"externalIPs"})) add(text_at(address, {}));
  // DNS controllers copy these, so a load balancer that is still to come has no stand-in.
  if (addresses.empty() && text_at(service.spec(), {"type"}) != "LoadBalancer")
    add(text_at(service.spec(), {"clusterIP"}));
  return addresses;
}

std::uint32_t Context::document_of(const Object& object, config::Document document) {
  const auto [entry, is_new] = documents_.try_emplace(&object);
  if (is_new) {
    document.name = object.title();
    document.has_placeholders = object.kind == Kind::traffic_policy;
    entry->second = config.add_document(std::move(document));
    owners_[entry->second] = &object;
  }
  return entry->second;
}

void Context::give_files(const Object& object, std::map<std::string, std::string, std::less<>> contents) {
  document_of(object, {.files = std::move(contents)});
}

Node Context::node_of(std::span<const Part> parts) {
  Node whole{Node::Kind::map, {document_of(*parts.front().owner), 0, 0}};
  const auto filters = std::make_shared<Node>(Node{Node::Kind::list, whole.at});
  for (const Part& part : parts) {
    const config::Position at{document_of(*part.owner), 0, 0};
    std::size_t& size = sizes_[part.owner->namespace_name];
    if (size > max_size_of_namespace)
      throw Fault(fmt::format("the config of the namespace {} comes to more than {} MiB",
                              part.owner->namespace_name, max_size_of_namespace >> 20));
    for (const auto& member : part.keys) {
      const std::shared_ptr<const Node> value = node_from(member.value(), at, size);
      if (member.key() == "filters") {
        filters->items.insert(filters->items.end(), value->items.begin(), value->items.end());
      } else if (whole.find(member.key()) == nullptr) {
        whole.entries.push_back({std::string(member.key()), at, value});
      }
    }
  }
  if (!filters->items.empty()) whole.entries.push_back({"filters", whole.at, filters});
  return whole;
}

const Object* Context::owner_of(config::Position at) const {
  const auto found = owners_.find(at.document);
  return found != owners_.end() ? found->second : nullptr;
}

Status& Context::status_of(const Object& object) {
  Status& status = result_.statuses[object];
  status.fingerprint = object.fingerprint;
  return status;
}

void Context::note_fault(const Object& object, std::string_view message) {
  constexpr std::size_t max_size = 1024;
  if (std::string& fault = status_of(object).fault; fault.empty())
    fault = printable(message.substr(0, max_size));
}

void Context::set_ancestors(const Object& policy, const Ancestors& ancestors,
                            const std::function<json::array(const ObjectId&)>& conditions_for) {
  json::array& entries = status_of(policy).members["ancestors"].emplace_array();
  for (const ObjectId& ancestor : ancestors) {
    if (entries.size() == max_ancestors) break;
    entries.push_back(json::object{{"ancestorRef", reference_to(ancestor)},
                                   {"controllerName", options.controller},
                                   {"conditions", conditions_for(ancestor)}});
  }
}

Translation Context::finish() {
  result_.config = config.finish();
  return std::move(result_);
}

json::object condition(const Object& of, std::string_view type, const std::optional<Fault>& fault) {
  return condition(of, type, !fault, fault ? fault->reason : type, fault ? fault->what() : "");
}

std::string bounded_name(std::string name) {
  constexpr std::size_t max_size = 200;
  constexpr std::size_t kept = 180;
  return name.size() <= max_size ? std::move(name)
                                 : fmt::format("{}~{:016x}", name.substr(0, kept), hash64(name));
}

}  // namespace tidegate::kubernetes
