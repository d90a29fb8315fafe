#include <algorithm>

#include "address.hpp"
#include "spring_properties.hpp"
#include "spring_route.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

void add_redirect(SpringEffects& effects, const SpringCall& filter) {
  const int status = status_named(filter.required(0, "status").fixed(), filter.at);
  const std::string url = filter.required(1, "url").text();
  if (!filter.argument(2, "includeRequestParams").flag()) {
    effects.reply.set("respond",
                      Yaml::map({{"status", status}, {"headers", Yaml::map({{"Location", url}})}}));
    return;
  }
  if (find_in_text(url, "?") != std::string::npos)
    throw Unsupported(filter.at, "a redirect cannot join a query of its own to the request's");
  const Address address =
      url.starts_with('/') ? Address{{}, {}, url} : Address::parse(at_fallbacks(url, filter.at), filter.at);
  effects.reply.set("redirect", Yaml::map({{"status", status},
                                           {"scheme", address.scheme},
                                           {"host", address.authority},
                                           {"path", address.path.empty() ? "/" : address.path}}));
}

void add_json_removal(SpringEffects& effects, const SpringCall& filter) {
  bool at_any_depth = filter.argument("deleteRecursively").flag();
  Yaml edits;
  for (const std::string& listed : filter.rest()) {
    for (const std::string& name : split_at_commas(listed)) {
      at_any_depth |= name == "true";
      if (name != "true" && name != "false") edits.add(Yaml::map({{"verb", "remove"}, {"name", name}}));
    }
  }
  if (edits)
    effects.filters.add_script(
        "edit_json.lua",
        Yaml::map({{"side", "response"}, {"at_any_depth", only_if(at_any_depth, true)}, {"edits", edits}}));
}

bool add_path_filter(SpringEffects& effects, const SpringCall& filter) {
  if (filter.is("StripPrefix")) {
    effects.path.strip_segments(filter.argument(0, "parts").integer(1));
  } else if (filter.is("PrefixPath")) {
    const std::string prefix = filter.required(0, "prefix").fixed();
    if (contains(prefix, "{"))
      throw Unsupported(filter.at, "a prefix with a variable of the path has no counterpart; use SetPath");
    // Spring runs only the first.
    if (!std::exchange(effects.is_prefixed, true)) effects.path.prepend(prefix);
  } else if (filter.is("RewritePath")) {
    const std::string regex = filter.required(0, "regexp").fixed();
    effects.path.replace(regex, with_java_groups(filter.argument(1, "replacement").text(), regex, filter.at));
  } else if (filter.is("SetPath")) {
    effects.path.set(with_parameters(filter.required(0, "template").fixed(), effects, filter.at));
    if (effects.pattern.captures_rest) effects.path.replace("//", "/");
  } else {
    return false;
  }
  return true;
}

void add_filter(SpringEffects& effects, const SpringCall& filter) {
  if (add_path_filter(effects, filter) || add_spring_header_filter(effects, filter) ||
      add_spring_resilience_filter(effects, filter))
    return;
  if (filter.is("RedirectTo")) return add_redirect(effects, filter);
  if (filter.is("RemoveJsonAttributesResponseBody")) return add_json_removal(effects, filter);
  if (filter.is("RequestSize"))
    return effects.filters.add("max_body", size_of(bytes_in(filter.argument(0, "maxSize"), 5'000'000)));
  if (filter.is("PreserveHostHeader")) {
    effects.preserves_host = true;
  } else if (filter.is("SetRequestHostHeader")) {
    effects.host = filter.required(0, "host").text();
  } else if (filter.is("SetStatus")) {
    // The first runs last on the reply.
    const int status = status_named(filter.required(0, "status").fixed(), filter.at);
    if (effects.status == 0) effects.status = status;
  } else if (filter.is("LocalResponseCache")) {
    effects.cache_ttl =
        milliseconds_in(filter.argument(0, "timeToLive"),
                        milliseconds_in(effects.gateway["filter.local-response-cache.time-to-live"], 300e3));
    filter.rest();
  } else if (filter.is("CacheRequestBody") || filter.is("FallbackHeaders")) {
    // They serve only other Java code.
    filter.rest();
  } else if (filter.is("RequestHeaderSize")) {
    filter.rest();
    effects.notes.leave_out(filter.at,
                            "RequestHeaderSize; server.max_header_size bounds the heads of all routes");
  } else if (filter.is("TokenRelay") || filter.is("SaveSession")) {
    if (!effects.model.notes.closes())
      effects.model.notes.close(filter.at, filter.name +
                                               " suggests that Spring Security guards the gateway; put its "
                                               "rules in place of the closed filter");
    throw Unsupported(
        filter.at,
        fmt::format("the filter {} has no counterpart, since the gateway keeps no sessions", filter.name));
  } else {
    throw Unsupported(
        filter.at, fmt::format("the filter {} has no counterpart, and may be an access rule", filter.name));
  }
}

}  // namespace

void SpringEffects::add(const SpringCall& filter) {
  // No later filter is reached.
  if (reply) return;
  notes.attempt(Level::closed, [&] {
    add_filter(*this, filter);
    filter.report_unread(notes);
  });
}

std::string with_parameters(const std::string& text, const SpringEffects& effects, Origin at) {
  std::string out;
  std::string_view rest = text;
  for (std::size_t start = 0; (start = find_in_text(rest, "{")) != std::string_view::npos;) {
    out += rest.substr(0, start);
    rest.remove_prefix(start + 1);
    std::string_view variable = take_until(rest, '}');
    if (variable.starts_with('*')) variable.remove_prefix(1);
    const std::string name = parameter_name_for(take_until(variable, ':'));
    if (std::ranges::count(effects.pattern.parameters, name) == 0)
      throw Unsupported(at, fmt::format("{{{}}} is no variable of the route's path", name));
    out += "{" + name + "}";
  }
  return out.append(rest);
}

std::string with_java_groups(const std::string& replacement, const std::string& regex, Origin at) {
  // A placeholder that nothing defines reaches the regex as it was written.
  const std::string text = spell_variables(replacement, [&](const Variable& variable) {
    return contains(regex, "(?<" + variable.name + ">") ? "${" + variable.name + "}"
                                                        : at_fallbacks(variable.marked(), at);
  });
  std::string out;
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(1)) {
    const bool is_group = rest.starts_with('$');
    if (is_group) rest.remove_prefix(rest.starts_with("$\\") ? 2 : 1);
    if (!is_group && rest.starts_with('\\')) rest.remove_prefix(1);
    if (rest.empty() || (!is_group && rest.starts_with('{')))
      throw Unsupported(at, "the replacement has a stray $, \\ or {");
    out += is_group && is_digit(rest.front()) ? fmt::format("{{{}}}", rest.front())
                                              : std::string(1, rest.front());
  }
  return out;
}

}  // namespace tidegate::importers
