#include "routes.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "route_action.hpp"
#include "route_match.hpp"

namespace tidegate::kubernetes {

namespace {

constexpr std::size_t max_parents = 32;

/// Empty text stands for all.
using Hosts = std::set<std::string>;

/// Where one route of the config serves.
struct Placement {
  Hosts hosts;
  int port;
  std::set<std::string> sockets;
};

/// An entry that leaves everything to its default, if there is none.
std::span<const json::value> at_least_one(std::span<const json::value> entries) {
  static const json::value blank;
  return entries.empty() ? std::span(&blank, 1) : entries;
}

class RouteTranslation {
 public:
  RouteTranslation(const Object& route, Gateways& gateways, const RouteServices& services)
      : route_(route), gateways_(gateways), services_(services) {}

  void run() {
    try {
      for (const json::value& host : list_in(route_.spec(), "hostnames"))
        hosts_.insert(routing::checked_host(text_at(host, {})));
    } catch (const Fault& fault) {
      refusal_ = fault;
    } catch (const config::Invalid& error) {
      refusal_ = Fault(fmt::format("hostnames: {}", error.what()));
    }
    if (hosts_.empty()) hosts_.emplace();
    const auto references = items_at(route_.spec(), {"parentRefs"});
    for (const json::value& reference : references.first(std::min(references.size(), max_parents)))
      add_parent(reference);
    if (references.size() > max_parents)
      refusal_ = Fault(fmt::format("parentRefs has more than {} entries", max_parents));
    if (!parents_.empty() && !refusal_) add_rules();
    for (Listener* listener : listeners_) listener->attached_routes += refusal_ ? 0 : 1;
    write_status();
  }

 private:
  struct Parent {
    json::object reference;
    std::optional<Fault> refusal;
  };

  void add_parent(const json::value& reference) {
    if (!refers_to(reference, Kind::gateway, Kind::gateway)) return;
    const ObjectId id = target_of(reference, Kind::gateway, route_);
    Gateway* gateway = gateways_.find(id);
    if (gateway == nullptr) return note_if_missing(id);
    Parent parent{reference_to({Kind::gateway, "", gateway->object->name})};
    for (const std::string_view member : {"namespace", "sectionName", "port"}) {
      if (const json::value& given = value_at(reference, {member}); given.is_string() || given.is_int64())
        parent.reference[member] = given;
    }
    if (std::ranges::count(parents_, parent.reference, &Parent::reference) > 0) return;
    try {
      attach(*gateway, reference);
    } catch (const Fault& fault) {
      parent.refusal = fault;
    }
    parents_.push_back(std::move(parent));
  }

  /// No controller writes a status for such a parent.
  void note_if_missing(const ObjectId& gateway) {
    Context& context = services_.context;
    if (context.options.covers_namespace(gateway.namespace_name) && context.find(gateway) == nullptr)
      context.note_fault(route_, fmt::format("parentRefs: there is no {}", gateway.title()));
  }

  void attach(Gateway& gateway, const json::value& reference) {
    const auto refusal = [&](std::string_view reason, std::string_view why) {
      return Fault(reason, fmt::format("{} {}", gateway.object->title(), why));
    };
    if (gateway.refusal) throw refusal("NoMatchingParent", "is not accepted");
    const std::string_view section = text_in(reference, "sectionName");
    const std::optional<int> port = port_in(reference);
    bool is_named = false;
    bool is_allowed = false;
    bool is_attached = false;
    for (Listener& listener : gateway.listeners) {
      if ((!section.empty() && listener.name != section) || (port && listener.port != *port)) continue;
      is_named = true;
      if (!gateways_.allows(gateway, listener, route_)) continue;
      is_allowed = true;
      is_attached |= attach_to(listener);
    }
    if (!is_named)
      throw refusal(
          "NoMatchingParent",
          fmt::format("has no listener{}{}", section.empty() ? "" : fmt::format(" named \"{}\"", section),
                      port ? fmt::format(" on port {}", *port) : ""));
    if (!is_allowed)
      throw refusal("NotAllowedByListeners", "has no listener whose allowedRoutes let this route attach");
    if (!is_attached)
      throw refusal("NoMatchingListenerHostname", "has no listener for any of this route's hostnames");
    ancestors_.insert(*gateway.object);
  }

  bool attach_to(Listener& listener) {
    Hosts shared;
    for (const std::string& host : hosts_) {
      if (host_within(host, listener.hostname)) shared.insert(host);
      if (host_within(listener.hostname, host)) shared.insert(listener.hostname);
    }
    if (shared.empty()) return false;
    if (!listeners_.insert(&listener).second) return true;
    for (const auto& [socket, claim] : listener.places) {
      for (const std::string& host : shared) {
        // One match cannot have both all hosts and some.
        if (!socket->hides(host, *claim))
          by_socket_[{socket->options.name, listener.port, host.empty()}].insert(host);
      }
    }
    return true;
  }

  std::vector<Placement> placements(bool tells_ports_apart) const {
    std::vector<Placement> all;
    for (const auto& entry : by_socket_) {
      const int port = std::get<int>(entry.first);
      auto same = std::ranges::find_if(all, [&](const Placement& each) {
        return each.hosts == entry.second && (!tells_ports_apart || each.port == port);
      });
      if (same == all.end()) same = all.insert(all.end(), {entry.second, port});
      same->sockets.insert(std::get<std::string>(entry.first));
    }
    return all;
  }

  void add_rules() {
    try {
      const auto rules = at_least_one(list_in(route_.spec(), "rules"));
      for (std::size_t i = 0; i < rules.size(); ++i) add_rule(rules[i], i);
    } catch (const Fault& fault) {
      invalid_ = fault;
    }
    if (invalid_ && !has_valid_rule_) refusal_ = std::exchange(invalid_, std::nullopt);
  }

  void add_rule(const json::value& rule, std::size_t index) {
    const Caller caller{route_, ancestors_,
                        services_.policies.attached_to(route_, text_at(rule, {"name"}), ancestors_)};
    const RuleAction action(rule, caller, services_.backends);
    if (!unresolved_) unresolved_ = action.unresolved;
    constexpr std::string_view closed = ", which answers 500";
    bool is_valid = true;
    const auto note = [&](std::string_view outcome, std::string_view why) {
      if (!invalid_) invalid_ = Fault(fmt::format("Dropped Rule {}{}: {}", index, outcome, why));
      is_valid = false;
    };
    if (action.invalid) note(closed, action.invalid->what());
    const std::vector<Placement> places = placements(action.depends_on_port());
    try {
      const auto entries = at_least_one(list_in(rule, "matches"));
      std::vector<json::object> matches;
      for (const json::value& entry : entries) {
        matches.push_back(match_of(route_.kind, entry));
        // A rule is dropped as a whole.
        if (matches.size() > 1) services_.list.check_match(route_, matches.back());
      }
      for (std::size_t i = 0; i < matches.size() * places.size(); ++i) {
        const Placement& place = places[i % places.size()];
        const std::string name = fmt::format("{}/{}{}", index, i / places.size(),
                                             places.size() == 1 ? "" : fmt::format("/{}", i % places.size()));
        const Action placed = action.at_port(place.port);
        const std::string fault =
            services_.list.add(route_, name, with_place(matches[i / places.size()], place), placed);
        if (!placed.refusal.empty() || !fault.empty())
          services_.context.note_fault(route_, fault.empty() ? placed.refusal : fault);
        // That is for the policy's status to say.
        if (!fault.empty() && !fault.starts_with(info(Kind::traffic_policy).name)) note(closed, fault);
      }
    } catch (const Fault& fault) {
      note("", fault.what());
    }
    has_valid_rule_ |= is_valid;
  }

  static json::object with_place(json::object match, const Placement& place) {
    match["listeners"] = json::array(place.sockets.begin(), place.sockets.end());
    if (!place.hosts.contains("")) match["hosts"] = json::array(place.hosts.begin(), place.hosts.end());
    return match;
  }

  void write_status() {
    json::array entries;
    for (const Parent& parent : parents_) {
      const std::optional<Fault>& refusal = parent.refusal ? parent.refusal : refusal_;
      json::array conditions{condition(route_, "Accepted", refusal),
                             condition(route_, "ResolvedRefs", unresolved_)};
      if (invalid_ && !refusal)
        conditions.push_back(condition(route_, "PartiallyInvalid", true, invalid_->reason, invalid_->what()));
      entries.push_back(json::object{{"parentRef", parent.reference},
                                     {"controllerName", services_.context.options.controller},
                                     {"conditions", std::move(conditions)}});
      if (const auto& fault = refusal ? refusal : invalid_ ? invalid_ : unresolved_)
        services_.context.note_fault(route_, fault->what());
    }
    services_.context.status_of(route_).members["parents"] = std::move(entries);
  }

  const Object& route_;
  Gateways& gateways_;
  const RouteServices& services_;
  Hosts hosts_;
  std::vector<Parent> parents_;
  Ancestors ancestors_;
  std::set<Listener*> listeners_;
  /// By socket, the listener's port, and whether they are all hosts.
  std::map<std::tuple<std::string, int, bool>, Hosts> by_socket_;
  bool has_valid_rule_ = false;
  /// Of the whole route, of one of its rules, and of a reference.
  std::optional<Fault> refusal_;
  std::optional<Fault> invalid_;
  std::optional<Fault> unresolved_;
};

}  // namespace

void add_route(const Object& route, Gateways& gateways, const RouteServices& services) {
  RouteTranslation(route, gateways, services).run();
}

void isolate_listeners(const Sockets& sockets, const RouteServices& services) {
  for (const Socket& socket : sockets.all()) {
    for (const Socket::Claim& claim : socket.claims) {
      if (!socket.needs_isolation(claim)) continue;
      try {
        services.list.add_not_found(*claim.owner, fmt::format("{}/{}", socket.options.name, claim.hostname),
                                    {{"listeners", socket.options.name}, {"hosts", claim.hostname}});
      } catch (const Fault& fault) {
        services.context.note_fault(*claim.owner, fault.what());
      }
    }
  }
}

}  // namespace tidegate::kubernetes
