#include "route_list.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "route_filters.hpp"

namespace tidegate::kubernetes {

namespace {

void put_first(filters::Entry entry, proxy::RouteOptions& route) {
  entry.place = route.place;
  route.filters.insert(route.filters.begin(), std::move(entry));
}

Part part_for_route(const Policies::Attachment& policy, bool calls_backends) {
  if (!calls_backends) return policy.part({"filters"});
  if (policy.target.kind == Kind::service) return policy.part({"filters", "fallback"});
  return policy.part({"filters", "fallback", "retries", "breaker", "bulkhead"});
}

}  // namespace

Part RouteList::start_route(const Object& owner, const std::string& name, const json::object& match) {
  if (++counts_of_objects_[&owner] > max_of_object)
    throw Fault(fmt::format("it comes to more than {} routes", max_of_object));
  if (++counts_of_namespaces_[owner.namespace_name] > max_of_namespace)
    throw Fault(fmt::format("the namespace has more than {} routes", max_of_namespace));
  if (++count_ > max_count) throw Fault(fmt::format("the cluster has more than {} routes", max_count));
  return {
      &owner,
      {{"name", bounded_name(fmt::format("{}/{}/{}", lowercase(info(owner.kind).name), owner.key(), name))},
       {"description", owner.title()},
       {"match", match}}};
}

std::string RouteList::add(const Object& owner, const std::string& name, const json::object& match,
                           const Action& action) {
  const Part own = start_route(owner, name, match);
  if (!action.refusal.empty() && action.refused_percent == 100) {
    add_refusing(own, http::Reason::invalid_route, action.refusal);
    return {};
  }
  std::string fault = add_open(own, action);
  if (!fault.empty()) add_refusing(own, http::Reason::invalid_route, fault);
  return fault;
}

std::string RouteList::add_open(Part own, const Action& action) {
  const auto blamed_on = [](const Object& policy, std::string_view message) {
    return fmt::format("{} cannot be applied: {}", policy.title(), message);
  };
  const Object& owner = *own.owner;
  own.keys.insert(action.keys.begin(), action.keys.end());
  // A policy's filters decide who may pass, so they come before the rule's own edits and mirrors.
  Part own_filters{&owner};
  if (own.keys.contains("filters") && owner.kind != Kind::ingress) {
    own_filters.keys["filters"] = std::move(own.keys["filters"]);
    own.keys.erase("filters");
  }
  std::vector<Part> parts{std::move(own)};
  std::string guards_name;
  for (const Policies::Attachment* policy : action.policies) {
    if (!policy->fault().empty()) return blamed_on(policy->object(), policy->fault());
    const bool is_repeat = std::ranges::count(parts, &policy->object(), &Part::owner) > 0;
    Part part = part_for_route(*policy, !action.keys.contains("redirect"));
    if (is_repeat) part.keys.erase("filters");
    if (part.keys.contains("breaker") || part.keys.contains("bulkhead"))
      guards_name +=
          fmt::format("{}{}/{}", guards_name.empty() ? "" : " and ", owner.namespace_name, policy->name());
    parts.push_back(std::move(part));
  }
  parts.push_back(std::move(own_filters));

  const auto problem = context_.config.add_route(context_.node_of(parts), [&](proxy::RouteOptions& route) {
    route.guards_name = guards_name;
    if (!action.refusal.empty())
      put_first(make_refusal(http::Reason::invalid_route, action.refusal, action.refused_percent), route);
    if (action.https_port) put_first(make_https_redirect(*action.https_port), route);
  });
  if (!problem) return {};
  const Object* culprit = context_.owner_of(problem->at);
  if (culprit == nullptr || culprit->kind != Kind::traffic_policy) return problem->message;
  policies_.blame(*culprit, problem->message);
  return blamed_on(*culprit, problem->message);
}

void RouteList::add_refusing(Part own, http::Reason reason, const std::string& why) {
  own.keys["respond"].emplace_object()["status"] = http::info(reason).status;
  const auto problem = context_.config.add_route(
      context_.node_of({&own, 1}),
      [&](proxy::RouteOptions& route) { put_first(make_refusal(reason, why), route); });
  if (problem) throw Fault(problem->message);
}

void RouteList::check_match(const Object& owner, const json::object& match) {
  const std::array parts{Part{&owner, match}};
  routing::Match read;
  if (const auto problem = context_.config.check(context_.node_of(parts),
                                                 [&](config::Fields& fields) { read.describe(fields); }))
    throw Fault(problem->message);
}

void RouteList::add_not_found(const Object& owner, const std::string& name, const json::object& match) {
  add_refusing(start_route(owner, name, match), http::Reason::no_route,
               "no route of the host's listener matches");
}

}  // namespace tidegate::kubernetes
