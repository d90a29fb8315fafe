#include "zuul_rate_limits.hpp"

#include <algorithm>

#include "spring_properties.hpp"

namespace tidegate::importers {

namespace {

Yaml key_of(const Value& policy) {
  std::vector<std::string> parts;
  for (const Value* type : policy["type"].items()) {
    for (const std::string& entry :
         type->kind == Value::Kind::map
             ? std::vector{(*type)["type"].fixed() + "=" + (*type)["matcher"].fixed()}
             : type->fixed_texts()) {
      std::string_view matcher = entry;
      const std::string kind = relaxed(take_until(matcher, '='));
      if (kind == "httpheader" && !matcher.empty()) {
        parts.push_back("header:" + std::string(matcher));
      } else if ((kind == "origin" || kind == "url") && matcher.empty()) {
        parts.emplace_back(kind == "url" ? "path" : "ip");
      } else {
        throw Unsupported(type->at, fmt::format("the limit of the type {}", entry));
      }
    }
  }
  return parts.size() > 1 ? Yaml(parts)
         : parts.empty()  ? Yaml("all")
                          : only_if(parts.front() != "ip", parts.front());
}

}  // namespace

void add_zuul_rate_limits(SpringBoot& boot, const std::string& route, Model& model, FilterList& filters,
                          Notes& notes) {
  const Value& settings = boot["zuul.ratelimit"];
  settings.skip();
  if (!settings["enabled"].flag()) return;
  if (const Yaml denied = settings["deny-request.origins"].texts())
    filters.add("ip_filter", Yaml::map({{"deny", denied}}));
  if (const Value& proxied = settings["behind-proxy"]; proxied.flag())
    notes.note(proxied.at, "list the proxy in server.trusted_proxies");

  const Value& repository = settings["repository"];
  const bool is_in_redis = iequals(repository.fixed(), "redis");
  const Layers policies_by_route{{&settings["policy-list"], &settings["policies"]}};
  const Value& own = policies_by_route[route];
  const Value& policies =
      own ? own : settings[settings["default-policy-list"] ? "default-policy-list" : "default-policy"];
  for (const Value* policy : policies.items()) {
    notes.attempt(Level::left_out, [&] {
      if (const Value& quota = (*policy)["quota"]) notes.leave_out(quota.at, "a quota of time");
      if (!(*policy)["limit"]) return;
      const Yaml options =
          Yaml::map({{"limit", (*policy)["limit"].integer(0)},
                     {"per", duration_of(milliseconds_in((*policy)["refresh-interval"], 60e3, 1e3))},
                     {"algorithm", "fixed_window"},
                     {"key", key_of(*policy)},
                     {"store", only_if(is_in_redis, "redis")}});
      if (is_in_redis) boot.use_redis(repository.at);
      if (!is_in_redis && repository && !contains(relaxed(repository.fixed()), "memory"))
        notes.note(repository.at, "each gateway counts for itself, unless you set store: redis");
      model.add_limit(filters, route, options);
    });
  }
}

}  // namespace tidegate::importers
