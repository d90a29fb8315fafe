#include <algorithm>
#include <map>

#include "kong_match.hpp"
#include "kong_plugins.hpp"
#include "kong_services.hpp"
#include "sources.hpp"
#include "tidegate/routing/pattern.hpp"
#include "variables.hpp"

namespace tidegate::importers {

using routing::Pattern;

namespace {

/// With path_handling v1, the service's path and the rest are joined as they stand.
Yaml v1_rewrite(const KongMatch& match, const std::string& base, bool strips) {
  const std::string start = !strips || match.path.empty() ? "/"
                            : match.is_regex              ? "(?:" + match.path + ")"
                                                          : Pattern::quote(match.path);
  Yaml steps;
  steps.add(
      Yaml::map({{"pattern", "^" + start + (strips && base.ends_with('/') ? "/?" : "")}, {"with", base}}));
  return Yaml::map({{"replace", steps}});
}

/// The path that Kong sends: the service's, and then the request's or what is left of it.
Yaml path_rewrite(const KongMatch& match, const std::string& base, bool strips, bool joins_as_v1) {
  const bool strips_something = strips && !match.path.empty() && match.path != "/";
  if (base == "/" && !strips_something) return {};
  if (base != "/" && joins_as_v1) return v1_rewrite(match, base, strips);
  if (!strips_something)
    return Yaml::map({{"strip", only_if(match.path != "/" || match.is_regex, "/")}, {"prefix", base}});
  if (match.as_match().get("starts_with")) return Yaml::map({{"prefix", base}});
  return Yaml::map({{"strip", match.is_regex ? match.path : Pattern::quote(match.path)},
                    {"prefix", only_if(base != "/", base)}});
}

class KongReader {
 public:
  explicit KongReader(std::span<const Document> documents)
      : entities_(documents, model_.notes), consumers_(entities_, model_) {}

  Model read() && {
    model_.listener.settings.set("address", ":8000");
    add_kong_observers(entities_, model_);
    std::vector<const Value*> routes = entities_.all("routes");
    std::ranges::stable_sort(routes, {}, [](const Value* route) { return route->at; });
    for (const Value* route : routes) add_route(*route);
    if (!model_.upstreams.empty()) model_.upstream_defaults = KongService::default_settings();
    return std::move(model_);
  }

 private:
  /// Null if it cannot be carried over.
  const KongService* service_of(const Value& service, Notes& notes) {
    notes.attempt(Level::closed, [&] {
      if (!services_.contains(&service))
        services_.emplace(&service, KongService::add(service, entities_, model_));
    });
    return services_.contains(&service) ? &services_.at(&service) : nullptr;
  }

  void add_route(const Value& entity) {
    const Layers settings = entities_.settings_of(entity, "route");
    const Value* owner = entities_.owner(entity, "service");
    Route common{kong_name_of(entity), entity.at};
    if (owner != nullptr && !is_enabled_in_kong(*owner, common.notes, Level::closed)) return;
    if (common.name.empty())
      common.name = owner != nullptr && !kong_name_of(*owner).empty() ? kong_name_of(*owner) : "route";

    const std::vector<std::string> protocols = kong_protocols_in(settings["protocols"]);
    const auto takes = [&](std::initializer_list<std::string_view> names) {
      return std::ranges::find_first_of(protocols, names) != protocols.end();
    };
    const bool takes_plain = protocols.empty() || takes({"http", "grpc", "ws"});
    if (!takes_plain && !takes({"https", "grpcs", "wss"}))
      return model_.notes.leave_out(entity.at,
                                    fmt::format("the route {}, which is not for HTTP", common.name));

    const KongEffects effects = apply_kong_plugins(entity, entities_, consumers_, model_);
    common.notes.append(effects.notes);
    common.filters = effects.filters.filters;
    common.action = effects.action;
    for (const Value* holder : {&entity, owner}) {
      if (holder != nullptr && !(*holder)["filter_chains"].is_empty())
        common.notes.close((*holder)["filter_chains"].at,
                           "WebAssembly filters have no counterpart, and may be access rules");
    }
    const KongService* service =
        owner != nullptr && !common.action ? service_of(*owner, common.notes) : nullptr;
    if (service != nullptr) common.action.set("upstream", service->upstream);
    if (owner == nullptr && !common.action) common.action.set("respond", "status", 503);

    const std::vector<KongMatch> matches = kong_matches_of(entity, entities_, model_);
    entity.skip({"strip_path", "preserve_host", "path_handling", "https_redirect_status_code",
                 "request_buffering", "response_buffering", "filter_chains"});
    // A key that is not known may narrow what it matches.
    report_unread_of_kong(entity, "the route " + common.name, common.notes, Level::closed);
    for (const KongMatch& match : matches) {
      Route& route = model_.routes.emplace_back(common);
      route.match = match.as_match();
      route.rank = match.rank;
      route.rank.push_back(std::ssize(model_.routes));
      route.notes.append(match.notes);
      if (service != nullptr)
        route.notes.attempt(Level::closed, [&] { add_rewrite(route, match, settings, *service, effects); });
    }
    const bool takes_only_grpc = !protocols.empty() && !takes({"http", "https", "ws", "wss"});
    if (!takes_plain || takes_only_grpc)
      refuse_other_protocols(model_.routes.size() - matches.size(), takes_plain, takes_only_grpc, settings);
  }

  void add_rewrite(Route& route, const KongMatch& match, const Layers& settings, const KongService& service,
                   const KongEffects& effects) const {
    const bool strips = !service.is_grpc && settings["strip_path"].flag(true);
    const Value& handling = settings["path_handling"];
    if (handling.fixed() == "v1" && !entities_.is_before_3() && service.path != "/")
      route.notes.note(handling.at, "path_handling is taken as v0, as Kong 3's default router takes it");
    route.rewrite =
        effects.path.empty()
            ? path_rewrite(match, service.path, strips, handling.fixed() == "v1" && entities_.is_before_3())
            : Yaml::map({{"pattern", only_if(contains(effects.path, "{"), match.whole_regex())},
                         {"path", effects.path}});
    route.rewrite.set("host", !effects.host.empty()              ? effects.host
                              : settings["preserve_host"].flag() ? ""
                                                                 : service.host);
    if (strips && !match.is_regex && match.path.size() > 1)
      route.filters.push_back(
          {"request_headers", Yaml::map({{"default", Yaml::map({{"X-Forwarded-Prefix", match.path}})}})});
  }

  /// For the routes from `first` on. Kong matches a request of another protocol too, and then turns it away.
  void refuse_other_protocols(std::size_t first, bool takes_plain, bool takes_only_grpc,
                              const Layers& settings) {
    const std::int64_t status = takes_only_grpc ? 415 : settings["https_redirect_status_code"].integer(426);
    for (std::size_t i = first, end = model_.routes.size(); i < end; ++i) {
      Route& route = model_.routes[i];
      Route refusal{route.name + "-http", route.at, route.rank, 0, {}, route.match};
      refusal.rank.push_back(1);
      refusal.action =
          status >= 400
              ? Yaml::map({{"respond",
                            Yaml::map({{"status", status},
                                       {"body",
                                        fmt::format("Please use {}{}", takes_only_grpc ? "gRPC" : "HTTPS",
                                                    takes_only_grpc && !takes_plain ? " over TLS" : "")}})}})
              : Yaml::map({{"redirect", Yaml::map({{"status", status}, {"scheme", "https"}})}});
      if (takes_only_grpc)
        route.match.set("headers", "Content-Type", Yaml::map({{"regex", "application/grpc.*"}}));
      if (!takes_plain) route.match.set("headers", "X-Forwarded-Proto", "https");
      if (!takes_plain && model_.listener.notes.empty())
        model_.listener.notes.note(route.at,
                                   "some routes take only HTTPS; give the listener tls, or list the proxy "
                                   "that ends TLS in server.trusted_proxies");
      model_.routes.push_back(std::move(refusal));
    }
  }

  Model model_;
  const KongEntities entities_;
  const KongConsumers consumers_;
  std::map<const Value*, KongService> services_;
};

}  // namespace

Model read_kong(std::span<const Document> documents) {
  return KongReader(documents).read();
}

}  // namespace tidegate::importers
