#include "annotations.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "context.hpp"

namespace tidegate::kubernetes {

namespace {

constexpr std::string_view prefix = "nginx.ingress.kubernetes.io/";

/// Whether serving without it could let in what it keeps out. A snippet may hold anything.
bool restricts_access(std::string_view name, std::string_view value) {
  if (name == "enable-modsecurity" || name == "enable-owasp-core-rules" || name == "ssl-passthrough")
    return !iequals(value, "false");
  return name.starts_with("auth-") || name.starts_with("proxy-ssl-") || name.ends_with("-snippet");
}

json::array comma_list(std::string_view text) {
  json::array items;
  while (!text.empty()) {
    if (const std::string_view item = trim(take_until(text, ',')); !item.empty()) items.emplace_back(item);
  }
  return items;
}

class AnnotationReader {
 public:
  explicit AnnotationReader(const Object& ingress) : ingress_(ingress) {
    if (const json::object* all = value_at(ingress.whole, {"metadata", "annotations"}).if_object()) {
      for (const auto& annotation : *all) {
        const std::string_view name = annotation.key();
        if (name.starts_with(prefix))
          unread_[name.substr(prefix.size())] = trim(text_at(annotation.value(), {}));
      }
    }
  }

  Annotations read() {
    result_.is_canary = take_flag("canary", false);
    result_.rewrite_target = take("rewrite-target").value_or("");
    result_.uses_regex = take_flag("use-regex", false) || !result_.rewrite_target.empty();
    result_.upstream_host = take("upstream-vhost").value_or("");
    if (contains(result_.upstream_host, "$")) refuse("upstream-vhost", "can hold no variable");
    result_.redirects_tls_hosts = take_flag("ssl-redirect", true);
    result_.redirects_all_hosts = take_flag("force-ssl-redirect", false);
    read_cors();
    read_source_ranges();
    read_limits();
    read_body_size();
    read_timeouts();
    read_protocol();
    read_affinity();
    if (!filters_.empty()) result_.route_keys["filters"] = std::move(filters_);
    for (const auto& [name, value] : unread_) {
      if (restricts_access(name, value)) {
        refuse(name, "is not supported, and may restrict access");
      } else {
        result_.unsupported.push_back(fmt::format("{}{}", prefix, name));
      }
    }
    return std::move(result_);
  }

 private:
  void refuse(std::string_view name, std::string_view why) {
    constexpr std::size_t max_size = 512;
    if (std::string& all = result_.refusal; all.size() < max_size)
      all += fmt::format("{}the annotation {}{} {}", all.empty() ? "" : "; ", prefix, name, why);
  }

  std::optional<std::string_view> take(std::string_view name) {
    const auto entry = unread_.extract(name);
    return entry ? unless_empty(entry.mapped()) : std::nullopt;
  }

  bool take_flag(std::string_view name, bool by_default) {
    const std::optional<std::string_view> text = take(name);
    if (!text) return by_default;
    const bool is_true = iequals(*text, "true") || *text == "1";
    if (!is_true && !iequals(*text, "false") && *text != "0") refuse(name, "takes true or false");
    return is_true;
  }

  /// 0 if it is absent.
  std::uint64_t take_number(std::string_view name, std::string_view unit = {}) {
    std::string_view text = take(name).value_or("0");
    if (text.ends_with(unit)) text.remove_suffix(unit.size());
    const auto number = parse_number<std::uint32_t>(text);
    if (!number) refuse(name, "takes a whole number");
    return number.value_or(0);
  }

  void add_filter(std::string_view type, json::object options) {
    filters_.push_back(json::object{{type, std::move(options)}});
  }

  void read_cors() {
    const bool is_enabled = take_flag("enable-cors", false);
    const json::array origins = comma_list(take("cors-allow-origin").value_or("*"));
    // Browsers refuse the "*" that ingress-nginx sends with credentials.
    const bool has_credentials =
        take_flag("cors-allow-credentials", true) && std::ranges::count(origins, json::value("*")) == 0;
    json::object options{
        {"origins", origins},
        {"credentials", has_credentials},
        {"methods", comma_list(take("cors-allow-methods").value_or("GET,PUT,POST,DELETE,PATCH,OPTIONS"))},
        {"headers", comma_list(take("cors-allow-headers")
                                   .value_or("DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,"
                                             "Cache-Control,Content-Type,Range,Authorization"))},
        {"expose", comma_list(take("cors-expose-headers").value_or(""))},
        {"max_age", fmt::format("{}s", take("cors-max-age").value_or("1728000"))}};
    if (is_enabled) add_filter("cors", std::move(options));
  }

  void read_source_ranges() {
    const auto older_name = take("whitelist-source-range");
    const auto newer_name = take("allowlist-source-range");
    for (const auto& [key, ranges] : {std::pair("deny", take("denylist-source-range")),
                                      {"allow", newer_name ? newer_name : older_name}}) {
      if (ranges) add_filter("ip_filter", json::object{{key, comma_list(*ranges)}});
    }
  }

  void read_limits() {
    const auto name = [&](std::string_view what) {
      return bounded_name(fmt::format("{}/ingress/{}/{}", ingress_.namespace_name, ingress_.name, what));
    };
    const std::uint64_t multiplier = take_number("limit-burst-multiplier");
    for (const auto& [annotation, period] : {std::pair("limit-rps", "1s"), {"limit-rpm", "1m"}}) {
      if (const std::uint64_t limit = take_number(annotation); limit > 0)
        add_filter("rate_limit", {{"name", name(annotation)},
                                  {"limit", limit},
                                  {"per", period},
                                  {"burst", limit * (multiplier > 0 ? multiplier : 5)}});
    }
    if (const std::uint64_t limit = take_number("limit-connections"); limit > 0)
      add_filter("concurrency_limit", {{"name", name("limit-connections")}, {"limit", limit}});
  }

  void read_body_size() {
    std::string_view text = take("proxy-body-size").value_or("0");
    const std::size_t unit = std::string_view("kmg").find(to_lower(text.back()));
    if (unit != std::string_view::npos) text.remove_suffix(1);
    const auto number = parse_number<std::uint32_t>(text);
    if (!number) return refuse("proxy-body-size", "takes a size such as 8m");
    const std::uint64_t size = std::uint64_t{*number}
                               << (unit == std::string_view::npos ? 0 : 10 * (unit + 1));
    if (size > 0) add_filter("max_body", json::object{{"size", size}});
  }

  void read_timeouts() {
    const std::uint64_t read = take_number("proxy-read-timeout", "s");
    json::object timeouts;
    for (const auto& [key, seconds] : {std::pair("connect", take_number("proxy-connect-timeout", "s")),
                                       {"response", read},
                                       {"idle", std::max(read, take_number("proxy-send-timeout", "s"))}}) {
      if (seconds > 0) timeouts[key] = fmt::format("{}s", seconds);
    }
    if (!timeouts.empty()) result_.route_keys["timeouts"] = std::move(timeouts);
  }

  void read_protocol() {
    const std::string protocol = uppercase(take("backend-protocol").value_or("HTTP"));
    if (protocol != "HTTP" && protocol != "HTTPS" && protocol != "GRPC" && protocol != "GRPCS")
      return refuse("backend-protocol", "takes HTTP, HTTPS, GRPC or GRPCS");
    if (protocol.starts_with("GRPC")) result_.upstream_keys["protocol"] = "http2";
    // As in ingress-nginx. A BackendTLSPolicy on the Service comes first, and verifies.
    if (protocol.ends_with('S')) result_.upstream_keys["tls"].emplace_object()["verify"] = false;
  }

  void read_affinity() {
    const std::optional<std::string_view> affinity = take("affinity");
    if (!affinity) return;
    if (*affinity != "cookie") return refuse("affinity", "takes cookie");
    json::object& sticky = result_.upstream_keys["sticky"].emplace_object();
    if (const auto name = take("session-cookie-name")) sticky["cookie"] = *name;
    if (const auto path = take("session-cookie-path")) sticky["path"] = *path;
    const std::uint64_t expires = take_number("session-cookie-expires");
    const std::uint64_t max_age = take_number("session-cookie-max-age");
    if (max_age > 0 || expires > 0) sticky["ttl"] = fmt::format("{}s", max_age > 0 ? max_age : expires);
  }

  const Object& ingress_;
  /// Without the prefix.
  std::map<std::string_view, std::string_view> unread_;
  json::array filters_;
  Annotations result_;
};

}  // namespace

Annotations Annotations::of(const Object& ingress) {
  return AnnotationReader(ingress).read();
}

}  // namespace tidegate::kubernetes
