#include "spring_gateway.hpp"

#include <algorithm>

#include "spring_cors.hpp"
#include "spring_properties.hpp"

namespace tidegate::importers {

SpringGateway::SpringGateway(std::span<const Document> documents, const Request& request, Model& into)
    : model(into), boot(documents, request, into) {
  const Value& gateway = boot["spring.cloud.gateway"];
  settings.maps = {&gateway["server.webflux"], &gateway["server.webmvc"], &gateway["mvc"], &gateway};
  default_filters = SpringCall::all_in(settings["default-filters"]);
}

SpringEffects SpringGateway::effects_of(const std::vector<SpringCall>& own, const Route& route,
                                        const PathCondition& path, const Value& metadata) {
  SpringEffects effects{boot, settings, model, route.name, path, PathEdits(path.prefix)};
  effects.filters.scope = "cors";
  effects.notes.attempt(Level::left_out, [&] {
    add_spring_cors(metadata["cors"], settings["globalcors.cors-configurations"], path, effects.filters,
                    effects.notes);
  });
  // Spring numbers the default filters and the route's own each from 1, and sorts them by that.
  for (std::size_t i = 0; i < std::max(own.size(), default_filters.size()); ++i) {
    for (const bool is_default : {true, false}) {
      const std::vector<SpringCall>& filters = is_default ? default_filters : own;
      effects.filters.is_global = is_default;
      effects.filters.scope = is_default ? "default-filters" : route.name;
      if (i < filters.size()) effects.add(filters[i]);
    }
  }
  effects.filters.is_global = false;
  effects.filters.scope = {};
  return effects;
}

void SpringGateway::add_forwarding(Route& route, SpringEffects& effects, const std::string& host) const {
  route.rewrite = effects.path.rewrite();
  route.rewrite.set("host", !effects.host.empty()    ? effects.host
                            : effects.preserves_host ? effects.preserved_host
                                                     : host);
  const std::string removed = effects.path.removed_prefix();
  if (!removed.empty() && settings["x-forwarded.prefix-enabled"].flag(true) &&
      settings["x-forwarded.enabled"].flag(true))
    effects.filters.edit("request_headers", "default", "X-Forwarded-Prefix", removed);
  if (effects.status != 0)
    effects.filters.add_script("set_status.lua", Yaml::map({{"status", effects.status}}));
  const bool caches_all = settings["filter.local-response-cache.enabled"].flag() &&
                          settings["global-filter.local-response-cache.enabled"].flag(true);
  const double ttl = effects.cache_ttl > 0 || !caches_all
                         ? effects.cache_ttl
                         : milliseconds_in(settings["filter.local-response-cache.time-to-live"], 300e3);
  if (ttl > 0) effects.filters.add("cache", Yaml::map({{"ttl", duration_of(ttl)}}));
  route.action.merge(effects.call_settings);
}

}  // namespace tidegate::importers
