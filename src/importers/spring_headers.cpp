#include <algorithm>
#include <array>

#include "spring_route.hpp"
#include "tidegate/http/header_values.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

/// A filter whose arguments are a name and, unless it removes, a value.
struct Edit {
  std::string_view filter;
  std::string_view type;
  std::string_view verb;
};

constexpr auto edits = std::to_array<Edit>({
    {"AddRequestHeader", "request_headers", "add"},
    {"SetRequestHeader", "request_headers", "set"},
    {"RemoveRequestHeader", "request_headers", "remove"},
    {"AddResponseHeader", "response_headers", "add"},
    {"SetResponseHeader", "response_headers", "set"},
    {"RemoveResponseHeader", "response_headers", "remove"},
    {"AddRequestParameter", "request_query", "add"},
    {"RewriteRequestParameter", "request_query", "replace"},
    {"RemoveRequestParameter", "request_query", "remove"},
});

constexpr auto secure_headers = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"X-Xss-Protection", "1 ; mode=block"},
    {"Strict-Transport-Security", "max-age=631138519"},
    {"X-Frame-Options", "DENY"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Content-Security-Policy",
     "default-src 'self' https:; font-src 'self' https: data:; img-src 'self' https: data:; object-src "
     "'none'; script-src https:; style-src 'self' https: 'unsafe-inline'"},
    {"X-Download-Options", "noopen"},
    {"X-Permitted-Cross-Domain-Policies", "none"},
});

void edit(SpringEffects& effects, std::string_view type, std::string_view verb, const std::string& name,
          Yaml value, Origin at) {
  if (type == "request_query" || is_editable_header(name))
    return effects.filters.edit(type, verb, name, std::move(value));
  if (type == "request_headers" && iequals(name, "Host") && value) {
    // Spring sends it only if the Host is preserved.
    effects.preserved_host = value.text();
  } else if (type == "request_headers" && iequals(name, "Upgrade") && verb == "remove") {
    effects.call_settings.set("upgrades", Yaml::literal("[]"));
  } else if (verb != "remove" && verb != "dedupe") {
    effects.notes.leave_out(at, fmt::format("an edit of {}, which the gateway sets", name));
  }
}

Yaml value_of(SpringEffects& effects, std::string_view type, const std::string& name, const std::string& text,
              Origin at) {
  const std::string value = with_parameters(text, effects, at);
  const bool may_be_secret = type != "response_headers" && find_in_text(text, "{") == std::string::npos;
  return Yaml::any_text(may_be_secret ? effects.model.hide_if_credential(name, value, at) : value);
}

void add_edit(SpringEffects& effects, const SpringCall& filter, const Edit& kind) {
  const std::string name = filter.required(0, "name").fixed();
  if (kind.verb == "remove") return edit(effects, kind.type, kind.verb, name, {}, filter.at);
  const Value& value = filter.argument(1, kind.verb == "replace" ? "replacement" : "value");
  const bool only_if_absent =
      filter.is("AddResponseHeader") && iequals(filter.argument(2, "override").text(), "false");
  edit(effects, kind.type, only_if_absent ? "default" : kind.verb, name,
       value_of(effects, kind.type, name, value.text(), filter.at), filter.at);
}

void add_if_absent(SpringEffects& effects, const SpringCall& filter) {
  for (const std::string& listed : filter.rest()) {
    for (const std::string& pair : split_at_commas(listed)) {
      const std::size_t colon = find_in_text(pair, ":");
      if (colon == std::string::npos)
        throw Unsupported(filter.at, "AddRequestHeadersIfNotPresent is carried over only as Name:value");
      const std::string name = at_fallbacks(trim(pair.substr(0, colon)), filter.at);
      edit(effects, "request_headers", "default", name,
           value_of(effects, "request_headers", name, std::string(trim(pair.substr(colon + 1))), filter.at),
           filter.at);
    }
  }
}

void add_dedupe(SpringEffects& effects, const SpringCall& filter) {
  const std::string strategy = relaxed(filter.argument(1, "strategy").fixed());
  const std::string names = filter.required(0, "name").fixed();
  for (std::string_view rest = names; !rest.empty();) {
    if (const std::string name(take_until(rest, ' ')); !name.empty())
      edit(effects, "response_headers", "dedupe", name,
           strategy == "retainlast"     ? "last"
           : strategy == "retainunique" ? "unique"
                                        : "first",
           filter.at);
  }
}

void add_secure_headers(SpringEffects& effects, const SpringCall& filter) {
  const Layers settings{{&filter.named(), &effects.gateway["filter.secure-headers"]}};
  const std::vector<std::string> disabled = settings["disable"].fixed_texts();
  for (const auto& [name, usual] : secure_headers) {
    const std::string key = name == "X-Xss-Protection"
                                ? "xss-protection-header"
                                : std::string(name.substr(name.starts_with("X-") ? 2 : 0));
    const std::string value = settings[key].text(usual);
    if (!http::has_name(disabled, name))
      effects.filters.edit("response_headers", "default", std::string(name), value);
  }
}

void add_location_rewrite(SpringEffects& effects, const SpringCall& filter) {
  const std::string strip = relaxed(filter.argument(0, "stripVersion").fixed());
  effects.filters.add_script(
      "rewrite_location.lua",
      Yaml::map({{"strip_version", strip == "neverstrip"    ? "never"
                                   : strip == "alwaysstrip" ? "always"
                                                            : "as_in_request"},
                 {"name", filter.argument(1, "locationHeaderName").text("Location")},
                 {"host", filter.argument(2, "hostValue").text()},
                 {"pattern", fmt::format("^({})://[^:/]+(?::[0-9]+)?(/v[0-9]+)?(/.*)",
                                         filter.argument(3, "protocols").fixed("https?|ftps?"))}}));
}

}  // namespace

bool add_spring_header_filter(SpringEffects& effects, const SpringCall& filter) {
  if (const auto* kind =
          std::ranges::find_if(edits, [&](const Edit& each) { return filter.is(each.filter); });
      kind != edits.end()) {
    add_edit(effects, filter, *kind);
  } else if (filter.is("AddRequestHeadersIfNotPresent")) {
    add_if_absent(effects, filter);
  } else if (filter.is("MapRequestHeader")) {
    effects.filters.edit("request_headers", "copy", filter.required(0, "fromHeader").fixed(),
                         filter.required(1, "toHeader").fixed());
  } else if (filter.is("DedupeResponseHeader")) {
    add_dedupe(effects, filter);
  } else if (filter.is("RewriteResponseHeader")) {
    const std::string regex = filter.required(1, "regexp").fixed();
    const Yaml with =
        Yaml::any_text(with_java_groups(filter.argument(2, "replacement").text(), regex, filter.at));
    edit(effects, "response_headers", "substitute", filter.required(0, "name").fixed(),
         Yaml::map({{"pattern", regex}, {"with", with}}), filter.at);
  } else if (filter.is("RewriteLocationResponseHeader")) {
    add_location_rewrite(effects, filter);
  } else if (filter.is("SecureHeaders")) {
    add_secure_headers(effects, filter);
  } else {
    return false;
  }
  return true;
}

}  // namespace tidegate::importers
