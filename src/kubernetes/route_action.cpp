#include "route_action.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "route_match.hpp"

namespace tidegate::kubernetes {

namespace {

constexpr std::int64_t max_weight = 1'000'000;

void add_path_change(json::object& keys, const json::value& change) {
  if (change.is_null()) return;
  const std::string_view type = text_in(change, "type");
  if (type != "ReplaceFullPath" && type != "ReplacePrefixMatch")
    throw Fault(fmt::format("\"{}\" is not a way to change a path", type));
  const bool is_whole = type == "ReplaceFullPath";
  keys[is_whole ? "path" : "prefix"] = http::with_first_slash(
      literal_path(text_in(change, is_whole ? "replaceFullPath" : "replacePrefixMatch")));
}

bool is_any_site(const json::value& origin) {
  const std::string_view text = text_at(origin, {});
  return text == "*" || text.ends_with("://*") || contains(text, "://*:");
}

/// Nothing for no limit, which is written as zero or as years. Throws Fault.
std::optional<std::string> limit_of(std::string_view duration) {
  try {
    const Duration span = config::Span{0s, 100 * config::Span{}.max}.parse(duration);
    return span > 0s && span < config::Span{}.max ? std::optional(format_duration(span)) : std::nullopt;
  } catch (const config::Invalid& invalid) {
    throw Fault(fmt::format("timeouts: {}", invalid.what()));
  }
}

}  // namespace

RuleAction::RuleAction(const json::value& rule, const Caller& caller, Backends& backends)
    : caller_(caller), backends_(backends) {
  action_.policies = caller.policies;
  try {
    for (const json::value& filter : list_in(rule, "filters")) add_filter(filter);
    if (!action_.keys.contains("redirect")) add_backends(list_in(rule, "backendRefs"));
    if (action_.keys.contains("redirect")) return;
    add_timeouts(map_in(rule, "timeouts"));
    if (!rewrite_.empty()) action_.keys["rewrite"] = rewrite_;
    for (const std::string_view experimental : {"retry", "sessionPersistence"}) {
      if (!value_at(rule, {experimental}).is_null())
        throw Fault(
            fmt::format("{} is not supported; a TrafficPolicy has retries and a balancer", experimental));
    }
  } catch (const Fault& fault) {
    (fault.reason == "InvalidKind" ? unresolved : invalid) = fault;
    action_.refusal = fault.what();
    action_.refused_percent = 100;
  }
}

void RuleAction::add_filter(const json::value& filter) {
  const std::string_view type = text_in(filter, "type");
  const auto options = [&](std::string_view name) -> const json::value& {
    if (map_in(filter, name).is_null()) throw Fault(fmt::format("a filter of type {} needs {}", type, name));
    return map_in(filter, name);
  };
  if (type == "RequestHeaderModifier")
    return add_header_edits("request_headers", options("requestHeaderModifier"));
  if (type == "ResponseHeaderModifier")
    return add_header_edits("response_headers", options("responseHeaderModifier"));
  if (type == "RequestRedirect") return add_redirect(options("requestRedirect"));
  if (type == "URLRewrite") return add_rewrite(options("urlRewrite"));
  if (type == "RequestMirror") return add_mirror(options("requestMirror"));
  if (type == "CORS") return add_cors(options("cors"));
  if (type == "ExtensionRef")
    throw Fault("InvalidKind", "no kind of ExtensionRef is supported; a TrafficPolicy attaches filters");
  throw Fault(fmt::format("filters of type \"{}\" are not supported", type));
}

void RuleAction::add_entry(std::string_view type, json::object options) {
  json::value& filters = action_.keys["filters"];
  if (filters.is_null()) filters.emplace_array();
  filters.get_array().push_back(json::object{{type, std::move(options)}});
}

void RuleAction::add_header_edits(std::string_view type, const json::value& edits) {
  json::object options;
  for (const std::string_view verb : {"set", "add"}) {
    json::object headers;
    TextSet names;
    for (const json::value& header : list_in(edits, verb)) {
      const std::string_view name = text_in(header, "name");
      if (!names.insert(lowercase(name)).second) continue;
      const bool is_host = type == "request_headers" && verb == "set" && iequals(name, "Host");
      (is_host ? rewrite_["host"] : headers[name]) = text_in(header, "value");
    }
    if (!headers.empty()) options[verb] = std::move(headers);
  }
  if (!list_in(edits, "remove").empty()) options["remove"] = value_at(edits, {"remove"});
  if (!options.empty()) add_entry(type, std::move(options));
}

void RuleAction::add_redirect(const json::value& redirect) {
  json::object& keys = action_.keys["redirect"].emplace_object();
  keys["status"] = integer_in(redirect, "statusCode", 301, 308).value_or(302);
  if (const std::string_view scheme = text_in(redirect, "scheme"); !scheme.empty()) keys["scheme"] = scheme;
  if (const std::string_view host = text_in(redirect, "hostname"); !host.empty()) keys["host"] = host;
  if (const auto port = port_in(redirect)) keys["port"] = *port;
  add_path_change(keys, map_in(redirect, "path"));
  keeps_port_ = !keys.contains("scheme") && !keys.contains("port");
}

Action RuleAction::at_port(int listener_port) const {
  Action action = action_;
  if (!keeps_port_) return action;
  json::object& redirect = action.keys["redirect"].as_object();
  // Behind a balancer that ends TLS, port 80 is not the client's.
  if ((listener_port != 80 && listener_port != 443) || redirect.size() == 1) redirect["port"] = listener_port;
  return action;
}

void RuleAction::add_rewrite(const json::value& rewrite) {
  if (const std::string_view host = text_in(rewrite, "hostname"); !host.empty()) rewrite_["host"] = host;
  add_path_change(rewrite_, map_in(rewrite, "path"));
}

void RuleAction::add_mirror(const json::value& mirror) {
  auto percent = static_cast<double>(integer_in(mirror, "percent", 0, 100).value_or(100));
  if (const json::value& fraction = map_in(mirror, "fraction"); !fraction.is_null()) {
    const std::int64_t whole = integer_in(fraction, "denominator", 1, INT32_MAX).value_or(100);
    percent = 100.0 * static_cast<double>(integer_in(fraction, "numerator", 0, whole).value_or(0)) /
              static_cast<double>(whole);
  }
  // The rule serves without a mirror that leads nowhere.
  std::string why_not;
  if (const auto backend =
          resolve(map_in(mirror, "backendRef"),
                  {.object = caller_.object, .ancestors = caller_.ancestors, .runs_filters = false}, why_not))
    add_entry("mirror", {{"upstream", backend->upstream}, {"percent", percent}});
}

void RuleAction::add_cors(const json::value& cors) {
  const auto origins = list_in(cors, "allowOrigins");
  if (origins.empty()) return;
  const bool has_credentials = value_at(cors, {"allowCredentials"}) == true;
  // The most that the filter takes.
  const std::int64_t max_age =
      std::min<std::int64_t>(integer_in(cors, "maxAge", 0, INT32_MAX).value_or(5), config::Span{}.max / 1s);
  json::object options{{"credentials", has_credentials}, {"max_age", fmt::format("{}s", max_age)}};
  if (has_credentials && std::ranges::any_of(origins, is_any_site)) options["trust_any_site"] = true;
  // An empty list allows only what needs no permission. Left out, the filter would allow all.
  options["methods"] = json::array{"GET", "HEAD", "POST"};
  options["headers"] = json::array{"Accept", "Accept-Language", "Content-Language"};
  for (const auto& [key, name] : {std::pair("origins", "allowOrigins"),
                                  {"methods", "allowMethods"},
                                  {"headers", "allowHeaders"},
                                  {"expose", "exposeHeaders"}}) {
    if (!list_in(cors, name).empty()) options[key] = value_at(cors, {name});
  }
  add_entry("cors", std::move(options));
}

std::optional<Backend> RuleAction::resolve(const json::value& reference, const Caller& caller,
                                           std::string& why_not) {
  try {
    return backends_.resolve(ServiceReference::of(reference, caller.object), caller);
  } catch (const Fault& fault) {
    if (!unresolved && !fault.reason.empty()) unresolved = fault;
    why_not = fault.what();
    return std::nullopt;
  }
}

void RuleAction::add_backends(std::span<const json::value> references) {
  std::map<std::string, std::int64_t> weights;
  std::int64_t total = 0;
  std::int64_t refused = 0;
  for (const json::value& reference : references) {
    const std::int64_t weight = integer_in(reference, "weight", 0, max_weight).value_or(1);
    std::string why_not;
    const std::optional<Backend> backend = resolve(reference, caller_, why_not);
    if (weight == 0) continue;
    total += weight;
    if (!backend) {
      refused += weight;
      action_.refusal = why_not;
      continue;
    }
    weights[backend->upstream] = std::min(weights[backend->upstream] + weight, max_weight);
    action_.policies.insert(action_.policies.end(), backend->policies.begin(), backend->policies.end());
    for (const json::value& filter : list_in(reference, "filters")) {
      if (std::ranges::any_of(references, [&](const json::value& other) {
            return &other != &reference && integer_at(other, {"weight"}) != 0;
          }))
        throw Fault("a backend can have filters only if it is the rule's only one");
      add_filter(filter);
    }
  }
  if (action_.keys.contains("redirect")) return;
  if (weights.empty()) {
    if (refused == 0) action_.refusal = "the rule has no backend";
    return;
  }
  action_.refused_percent = 100.0 * static_cast<double>(refused) / static_cast<double>(total);
  if (weights.size() == 1) {
    action_.keys["upstream"] = weights.begin()->first;
    return;
  }
  json::object& split = action_.keys["split"].emplace_object();
  for (const auto& [upstream, weight] : weights) split[upstream] = weight;
}

void RuleAction::add_timeouts(const json::value& timeouts) {
  const std::string_view request = text_in(timeouts, "request");
  const std::string_view backend = text_in(timeouts, "backendRequest");
  if (request.empty() && backend.empty()) return;
  json::object& keys = action_.keys["timeouts"].emplace_object();
  const std::optional<std::string> whole = limit_of(request.empty() ? backend : request);
  // The wait for a reply's head cannot be off.
  keys["response"] = whole.value_or(format_duration(config::Span{}.max));
  keys["total"] = whole.value_or("off");
  if (!backend.empty()) keys["attempt"] = limit_of(backend).value_or("off");
}

}  // namespace tidegate::kubernetes
