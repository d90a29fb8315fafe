#include "policies.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tidegate::kubernetes {

namespace {

constexpr std::size_t max_targets = 16;
constexpr std::size_t max_policies_of_target = 16;
constexpr std::array target_kinds = {Kind::http_route, Kind::grpc_route, Kind::ingress, Kind::service};

}  // namespace

Part Policies::Attachment::part(std::initializer_list<std::string_view> names) const {
  Part made{policy->object};
  for (const std::string_view key : names) {
    if (policy->keys.contains(key) && !overridden.contains(key)) made.keys[key] = policy->keys.at(key);
  }
  if (json::value* filters = made.keys.if_contains("filters"))
    name_limits(filters->as_array(), target.namespace_name, name());
  return made;
}

const Object& Policies::Attachment::object() const {
  return *policy->object;
}

bool Policies::Attachment::has_filters() const {
  return policy->keys.contains("filters");
}

const std::string& Policies::Attachment::fault() const {
  return policy->fault;
}

std::string Policies::Attachment::name() const {
  return fmt::format("{}/{}/{}{}{}", policy->object->name, lowercase(info(target.kind).name), target.name,
                     section.empty() ? "" : "#", section);
}

Policies::Policies(Context& context) : context_(context) {
  for (const Object* object : context.oldest_first({Kind::traffic_policy})) {
    Policy& policy = policies_.emplace_back(Policy{object});
    if (object->spec().is_object()) policy.keys = object->spec().get_object();
    policy.keys.erase("targetRefs");
    const auto references = items_at(object->spec(), {"targetRefs"});
    if (references.empty() || references.size() > max_targets)
      policy.fault = fmt::format("targetRefs takes a list of 1 to {} targets", max_targets);
    for (const json::value& reference : references) attach(policy, reference);
    json::object without_references = policy.keys;
    without_references.erase("filters");
    without_references.erase("fallback");
    check(policy, std::move(without_references));
  }
}

void Policies::attach(Policy& policy, const json::value& reference) {
  // A policy with a wrong group must close its target, and not leave it without its filters.
  const auto* const kind = std::ranges::find_if(
      target_kinds, [&](Kind each) { return iequals(text_at(reference, {"kind"}), info(each).name); });
  if (kind == target_kinds.end()) {
    policy.fault = "a target is an HTTPRoute, a GRPCRoute, an Ingress or a Service";
    return;
  }
  Attachment attachment{&policy, target_of(reference, *kind, *policy.object),
                        text_at(reference, {"sectionName"})};
  if (attachment.target.namespace_name != policy.object->namespace_name) {
    policy.fault = "a target must be in the policy's own namespace";
    return;
  }
  if (!refers_to(reference, *kind, *kind))
    policy.fault =
        fmt::format("a target's kind {} has the group \"{}\"", info(*kind).name, info(*kind).group());
  const Object* target = context_.find(attachment.target);
  if (target == nullptr) {
    policy.missing_targets.insert(attachment.target);
    return;
  }
  if (!attachment.section.empty() && !has_section(*target, attachment.section))
    policy.fault =
        fmt::format("{} has no section named \"{}\"", target->title(), std::exchange(attachment.section, {}));

  std::deque<Attachment>& attached = by_target_[*target];
  if (attached.size() >= max_policies_of_target)
    policy.fault = fmt::format("{} has more than {} policies", target->title(), max_policies_of_target);
  // The first that is too many closes it.
  if (attached.size() > max_policies_of_target) return;
  for (const Attachment& older : attached) {
    if (older.section != attachment.section) continue;
    if (older.policy == &policy) return;
    for (const auto& member : older.policy->keys) {
      if (member.key() != "filters" && policy.keys.contains(member.key()))
        attachment.overridden.insert(member.key());
    }
  }
  policy.attachments.push_back(&attached.emplace_back(std::move(attachment)));
}

void Policies::check(Policy& policy, json::object keys) {
  if (!policy.fault.empty()) return;
  try {
    const std::array parts{Part{policy.object, std::move(keys)}};
    PolicySpec spec;
    if (const auto problem = context_.config.check(context_.node_of(parts),
                                                   [&](config::Fields& fields) { spec.describe(fields); }))
      policy.fault = problem->message;
  } catch (const Fault& fault) {
    policy.fault = fault.what();
  }
}

void Policies::resolve(const std::function<PolicyScope(const Object& policy)>& scope_of) {
  for (Policy& policy : policies_) {
    try {
      if (policy.fault.empty()) confine(policy.keys, scope_of(*policy.object));
    } catch (const Fault& fault) {
      policy.fault = fault.what();
    }
    check(policy, policy.keys);
  }
}

Policies::Attachments Policies::attached_to(const Object& target, std::string_view section,
                                            const Ancestors& ancestors) {
  Attachments found;
  const auto attached = by_target_.find(target);
  if (attached == by_target_.end()) return found;
  for (const Attachment& attachment : attached->second) {
    if (!attachment.section.empty() && attachment.section != section) continue;
    attachment.policy->ancestors.insert(ancestors.begin(), ancestors.end());
    attachment.policy->is_used = true;
    found.push_back(&attachment);
  }
  std::ranges::stable_sort(found, {}, [](const Attachment* each) { return each->section.empty(); });
  return found;
}

void Policies::blame(const Object& object, const std::string& message) {
  const auto policy = std::ranges::find(policies_, &object, &Policy::object);
  if (policy != policies_.end() && policy->fault_in_use.empty()) policy->fault_in_use = message;
}

json::object Policies::accepted(const Policy& policy, const ObjectId& ancestor) {
  const Object& object = *policy.object;
  if (policy.missing_targets.contains(ancestor))
    return condition(object, "Accepted", false, "TargetNotFound",
                     fmt::format("there is no {}", ancestor.title()));
  if (!policy.fault.empty() || !policy.fault_in_use.empty())
    return condition(object, "Accepted", false, "Invalid",
                     policy.fault.empty() ? policy.fault_in_use : policy.fault);
  if (!policy.is_used)
    return condition(object, "Accepted", true, "TargetNotServed", "this gateway serves none of its targets");
  std::set<std::string_view> overridden;
  bool has_effect = false;
  for (const Attachment* attachment : policy.attachments) {
    overridden.insert(attachment->overridden.begin(), attachment->overridden.end());
    has_effect |= attachment->overridden.size() < policy.keys.size();
  }
  if (overridden.empty()) return condition(object, "Accepted", std::nullopt);
  return condition(object, "Accepted", has_effect, has_effect ? "Accepted" : "Conflicted",
                   fmt::format("an older policy sets {}", fmt::join(overridden, ", ")));
}

void Policies::write_statuses() {
  for (Policy& policy : policies_) {
    // One that no route uses is reported under its targets, or else under itself.
    if (policy.ancestors.empty()) {
      for (const Attachment* attachment : policy.attachments) policy.ancestors.insert(attachment->target);
    }
    policy.ancestors.insert(policy.missing_targets.begin(), policy.missing_targets.end());
    if (policy.ancestors.empty()) policy.ancestors.insert(*policy.object);
    context_.set_ancestors(*policy.object, policy.ancestors, [&](const ObjectId& ancestor) {
      const json::value verdict = accepted(policy, ancestor);
      if (text_at(verdict, {"status"}) != "True")
        context_.note_fault(*policy.object, text_at(verdict, {"message"}));
      return json::array(1, verdict);
    });
  }
}

}  // namespace tidegate::kubernetes
