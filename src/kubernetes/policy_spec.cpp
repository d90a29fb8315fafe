#include "policy_spec.hpp"

#include <algorithm>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "context.hpp"

namespace tidegate::kubernetes {

namespace {

constexpr std::size_t max_policy_size = 64 * 1024;
constexpr std::size_t max_filters = 32;
constexpr std::int64_t max_limit_keys = 1'000'000;
constexpr std::uint32_t max_table_size = 131'071;
constexpr std::uint32_t max_virtual_nodes = 1000;
constexpr std::uint64_t max_retry_body = 1024 * 1024;
constexpr Duration min_probe_interval = 1s;

// A filter that is added to the gateway is not a tenant's until it stands here.
constexpr auto tenant_filter_names = std::to_array<std::string_view>(
    {"any_of",          "api_key",           "basic_auth", "cache",           "client_cert",  "closed",
     "compress",        "concurrency_limit", "cors",       "fault",           "forward_auth", "grpc_web",
     "introspect",      "ip_filter",         "jwt",        "max_body",        "mirror",       "rate_limit",
     "request_headers", "request_query",     "require",    "response_headers"});

struct FilterFormat : filters::Entry::Format {
  static void schema(JsonWriter& json) { schema_of(json, tenant_filters(), false); }
};

/// Here the options of a key that is absent are not the default.
template <class Format>
struct OrOff : config::Or<Format> {
  explicit OrOff(Format format) : config::Or<Format>{"off", std::move(format)} {}
  static bool absent(const auto& value) { return !value; }
};

void confine_upstream(json::object& options, const PolicyScope& scope) {
  json::value* name = options.if_contains("upstream");
  if (name == nullptr) return;
  if (!name->is_string()) throw Fault("upstream takes [NAMESPACE/]SERVICE[:PORT]");
  *name = scope.upstream_for(trim(name->get_string()));
}

void confine_url(const json::value& options, std::string_view key, const PolicyScope& scope) {
  if (value_at(options, {key}).is_null()) return;
  std::string host;
  try {
    host = http::Url::parse(trim(text_in(options, key))).host;
  } catch (const config::Invalid& invalid) {
    throw Fault(fmt::format("{}: {}", key, invalid.what()));
  }
  std::string_view domain = host;
  const std::string name(take_until(domain, '.'));
  const std::string namespace_name(take_until(domain, '.'));
  if (domain != "svc" && domain != "svc.cluster.local")
    throw Fault(fmt::format("{} must lead to a Service, as in http://NAME.NAMESPACE.svc/", key));
  scope.check_service({Kind::service, namespace_name, name});
}

void confine_filters(json::value& list, const PolicyScope& scope);

/// It becomes {TYPE: {OPTIONS}}.
void confine_filter(json::value& entry, const PolicyScope& scope) {
  if (entry.is_string()) entry = json::object{{std::string(text_at(entry, {})), nullptr}};
  if (!entry.is_object() || entry.get_object().size() != 1)
    throw Fault("each entry of filters is one filter, with no id");
  const std::string_view type = entry.get_object().begin()->key();
  json::value& options = entry.get_object().begin()->value();
  static const std::vector<filters::Kind> allowed = tenant_filters();
  const auto kind = std::ranges::find(allowed, type, &filters::Kind::name);
  if (kind == allowed.end())
    throw Fault(fmt::format("\"{}\" is not a filter that a policy may use{}", type,
                            config::suggest(type, tenant_filter_names)));
  if (options.is_null()) options.emplace_object();
  if (!options.is_object() && kind->short_key.empty())
    throw Fault(fmt::format("{} takes keys and values", type));
  if (!options.is_object()) options = json::object{{kind->short_key, options}};

  confine_upstream(options.get_object(), scope);
  for (const std::string_view key : {"url", "jwks_url", "discover"}) confine_url(options, key, scope);
  integer_in(options, "max_keys", 1, max_limit_keys);
  text_in(options, "name");
  if (json::value* inner = options.get_object().if_contains("filters")) confine_filters(*inner, scope);
}

void confine_filters(json::value& list, const PolicyScope& scope) {
  if (!list.is_array()) list = json::array(1, list);
  if (list.get_array().size() > max_filters)
    throw Fault(fmt::format("filters has more than {} entries", max_filters));
  for (json::value& entry : list.get_array()) confine_filter(entry, scope);
}

}  // namespace

void PolicySpec::describe(config::Fields& fields) {
  using namespace config;
  fields.add("filters", filters, List{FilterFormat{}}, "They run after the gateway's top-level ones.");
  fields.add("fallback", fallback, Optional{config::Object<filters::FallbackOptions>{}},
             "What answers when the backend cannot.");
  fields.add("retries", retries, OrOff(config::Object<upstream::Retries>{}), "When a request is sent again.");
  fields.add("breaker", breaker, OrOff(config::Object<resilience::BreakerOptions>{}),
             "Refuses calls while most of them fail.");
  fields.add("bulkhead", bulkhead, Optional{config::Object<resilience::BulkheadOptions>{}},
             "Bounds the calls in flight.");
  fields.add("balancer", balancer, Optional{config::Object<upstream::BalancerOptions>{"type"}},
             "How an endpoint is picked.");
  fields.add("health_check", health_check, OrOff(config::Object<upstream::HealthCheckOptions>{}),
             "Probes each endpoint.");
  if (!fields.checking()) return;
  if (bulkhead && bulkhead->threads > 0) fields.error("bulkhead", "a policy cannot ask for threads");
  if (balancer && (balancer->hash_options.table_size > max_table_size ||
                   balancer->hash_options.virtual_nodes > max_virtual_nodes))
    fields.error("balancer", fmt::format("in a policy, table_size is at most {} and virtual_nodes {}",
                                         max_table_size, max_virtual_nodes));
  if (retries && retries->max_body.value_or(0) > max_retry_body)
    fields.error("retries", "in a policy, max_body is at most 1MiB");
  if (health_check && health_check->interval < min_probe_interval)
    fields.error("health_check", "in a policy, interval is at least 1s");
}

std::vector<filters::Kind> tenant_filters() {
  std::vector<filters::Kind> allowed;
  for (const filters::Kind& kind : filters::kinds()) {
    if (std::ranges::find(tenant_filter_names, kind.name) != tenant_filter_names.end())
      allowed.push_back(kind);
  }
  return allowed;
}

void confine(json::object& keys, const PolicyScope& scope) {
  const std::string text = json::serialize(keys);
  if (text.size() > max_policy_size)
    throw Fault(fmt::format("it is larger than {} KiB", max_policy_size >> 10));
  // It would be plain text, and so a secret that anyone can guess.
  if (contains(text, "${")) throw Fault("a policy cannot read variables or files with ${...}");
  if (json::value* list = keys.if_contains("filters")) confine_filters(*list, scope);
  if (json::value* fallback = keys.if_contains("fallback"); fallback != nullptr && fallback->is_object())
    confine_upstream(fallback->get_object(), scope);
}

void name_limits(json::array& filters, std::string_view namespace_name, std::string_view by_default) {
  int unnamed = 0;
  for (json::value& entry : filters) {
    json::key_value_pair& filter = *entry.as_object().begin();
    if (filter.key() != "rate_limit" && filter.key() != "concurrency_limit") continue;
    std::string name(trim(text_at(filter.value(), {"name"})));
    if (name.empty())
      name = ++unnamed == 1 ? std::string(by_default) : fmt::format("{}/{}", by_default, unnamed);
    filter.value().as_object()["name"] = bounded_name(fmt::format("{}/{}", namespace_name, name));
  }
}

}  // namespace tidegate::kubernetes
