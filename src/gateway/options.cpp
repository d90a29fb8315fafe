#include "tidegate/gateway/options.hpp"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "tidegate/telemetry/access_line.hpp"

namespace tidegate::gateway {

namespace {

constexpr std::size_t max_log_fields = 64;

std::string checked_field_name(std::string_view name) {
  if (telemetry::is_built_in_field(name)) throw config::Invalid("is a member that access lines have already");
  return config::checked_name(name);
}

}  // namespace

void LogOptions::describe(config::Fields& keys) {
  using namespace config;

  keys.add("level", level, Choice{log::level_names}, "Which diagnostics go to standard error.");
  keys.add("access", access, Or{"off", Text{}}, "stdout, off or a file's path.");
  keys.add("fields", fields, Map{Checked(checked_field_name), MaybeSecret{}},
           "Members that are added to each access line. Values may have placeholders.");
  keys.add("mask", mask, List{Text{}}, "Query parameters whose values are hidden.");
  keys.add("sample", sample, Real{0, 100}, "The percent of the replies under 400 that are logged.");
  if (!keys.checking()) return;
  place = keys.place("fields");
  if (fields.size() > max_log_fields)
    keys.error("fields", fmt::format("has at most {} entries", max_log_fields));
  if (!access && (!fields.empty() || !mask.empty() || sample < 100))
    keys.warn("access", "is off, so fields, mask and sample have no effect");
  if (!access || iequals(*access, "stdout")) return;
  access_file = keys.reader().resolve(*access, place.at);
  for (const std::string_view word : {"stderr", "true", "on", "yes"}) {
    if (iequals(*access, word))
      keys.error("access",
                 fmt::format("takes stdout, off or a path; for a file of this name, write ./{}", *access));
  }
}

void Definitions::describe(config::Fields& fields,
                           const std::optional<upstream::Defaults>& upstream_defaults) {
  using namespace config;
  fields.allow_extensions();
  fields.add("upstreams", upstreams,
             Map{Name("upstream"), upstream::Defaults::Applied{{}, upstream_defaults}}, "Services, by name.");
  fields.add("consumers", consumers, Map{Name("consumer"), Object<auth::ConsumerOptions>{}},
             "Who may call, by name.");
  fields.add("filter_sets", filter_sets,
             Map{Name("filter set"), List{filters::Entry::Format{.is_in_set = true}}},
             "Lists of filters, by name, that `use` splices into other lists.");
  fields.add("routes", routes, List{Shared<proxy::RouteOptions>{}}, "What is done with which requests.");
  fields.add("tests", tests, List{Object<ConfigTest>{}},
             "Requests, and what must become of them, for `tidegate test`.");
}

void Definitions::append(Definitions&& more) {
  std::ranges::move(more.upstreams, std::back_inserter(upstreams));
  std::ranges::move(more.consumers, std::back_inserter(consumers));
  std::ranges::move(more.filter_sets, std::back_inserter(filter_sets));
  std::ranges::move(more.routes, std::back_inserter(routes));
  std::ranges::move(more.tests, std::back_inserter(tests));
}

void DefaultOptions::describe(config::Fields& fields) {
  fields.add("upstream", upstream, config::Optional{upstream::Defaults::Format{}},
             "Lies under every upstream, key by key.");
}

void Options::describe(config::Fields& fields) {
  using namespace config;
  fields.add("include", include, List{Object<IncludeOptions>{"files"}},
             "Further files, with upstreams, routes, consumers, filter_sets and tests.");
  fields.add("listeners", listeners, non_empty_list(Shared<server::ListenerOptions>{}),
             "Where clients connect. Required without kubernetes.");
  fields.add("admin", admin, Optional{Object<server::AdminOptions>{}},
             "Without it, there is no admin listener.");
  fields.add("acme", acme, Optional{Object<acme::Options>{}},
             "The authority that issues the certificates of tls.acme.");
  fields.add("server", server, "Settings of the whole process.");
  fields.add("log", log, "Diagnostics and the access log.");
  fields.add("tracing", tracing, Shared<telemetry::TracingOptions>{},
             "OpenTelemetry traces. Without it, there are none.");
  fields.add("redis", redis, Optional{Object<redis::Options>{}},
             "Where limits are shared with other gateways.");
  fields.add("cache", cache, Optional{Object<cache::StoreOptions>{}},
             "The store that all cache filters share.");
  fields.add("discovery", discovery, "Registries that upstreams and routes follow.");
  fields.add("kubernetes", kubernetes, Optional{Object<ClusterOptions>{}},
             "Also serves a cluster's Gateways and Ingresses.");
  fields.add("defaults", defaults, "Settings for what does not give its own.");
  fields.add("filters", filters, List{filters::Entry::Format{}}, "They run for every route, before its own.");
  fields.add("filters_after", filters_after, List{filters::Entry::Format{}},
             "They run for every route, after its own.");
  fields.add("errors", errors, proxy::ErrorReply::format(),
             "Bodies for the gateway's refusals. The first that fits is used.");
  Definitions::describe(fields, defaults.upstream);
  if (fields.reading() && !fields.has("listeners") && !fields.has("kubernetes"))
    fields.error({}, "\"listeners\" is required");
  if (!fields.checking()) return;
  if (kubernetes) discovery.require(discovery::SourceKind::kubernetes, kubernetes->place, fields.reader());
  if (kubernetes && kubernetes->proxy_protocol && server.trusted_proxies.empty())
    fields.error("kubernetes", "proxy_protocol needs server.trusted_proxies, or it refuses every connection");
  if (!fields.has("routes") && include.empty() && !kubernetes)
    fields.note({},
                "there is no \"routes\", so every request gets a 404; if that is meant, write routes: []");
  check_listeners(fields);
  check_acme(fields);
}

std::string Options::source_of(const upstream::Options& upstream, config::Position at) const {
  return upstream.discover && upstream.discover->is_tenants ? "Service " + upstream.discover->name
                                                            : file_of(at);
}

std::span<const Options::File> Options::own_files() const {
  return {files.begin(), std::ranges::find(files, true, &File::is_object)};
}

const IncludeOptions* Options::include_of(config::Position at) const {
  const std::optional<std::size_t> position = files[at.document].included_by;
  return position ? &include[*position] : nullptr;
}

void Options::check_listeners(config::Fields& fields) const {
  for (std::size_t i = 0; i < listeners.size(); ++i) {
    const server::ListenerOptions& listener = *listeners[i];
    const auto error = [&](std::string_view message) { fields.reader().error(listener.place, message); };
    if (listener.proxy_protocol && server.trusted_proxies.empty())
      error("proxy_protocol needs server.trusted_proxies, or it refuses every connection");
    if (admin && listener.address.overlaps(admin->address))
      error(fmt::format("{} is also the admin listener's address", listener.address.text()));
    for (std::size_t earlier = 0; earlier < i; ++earlier) {
      if (listener.address.overlaps(listeners[earlier]->address))
        error(fmt::format("{} is already taken by the listener on line {}", listener.address.text(),
                          listeners[earlier]->place.at.line));
    }
  }
}

std::vector<net::TlsServerOptions*> Options::server_tls() {
  std::vector<net::TlsServerOptions*> all;
  for (const auto& listener : listeners) {
    if (listener->tls) all.push_back(&*listener->tls);
  }
  if (admin && admin->tls) all.push_back(&*admin->tls);
  return all;
}

void Options::check_acme(config::Fields& fields) {
  for (const net::TlsServerOptions* tls : server_tls()) {
    if (!acme && !tls->acme.empty())
      fields.reader().error(tls->acme_place, "needs a top-level acme, with agree_to_terms: true");
    acme_names.insert(tls->acme.begin(), tls->acme.end());
  }
  if (!acme) return;
  if (acme_names.empty()) fields.warn("acme", "has no effect, since no listener has tls.acme");
  if (acme_names.size() > acme::max_names)
    fields.error("acme", fmt::format("takes at most {} names, over all listeners", acme::max_names));
  if (acme->uses_redis() && !redis) fields.error("acme", "storage: redis needs a top-level redis");
}

std::string schema(bool of_included_file) {
  return json_object([&](JsonWriter& json) {
    json.member("$schema", "http://json-schema.org/draft-07/schema#");
    json.member("title", of_included_file ? "Tidegate included file" : "Tidegate config");
    if (!of_included_file) {
      config::Object<Options>{}.schema(json);
      return json.key("anyOf").raw(R"([{"required":["listeners"]},{"required":["kubernetes"]}])");
    }
    const std::optional<upstream::Defaults> none;
    config::Fields::schema(json, [&](config::Fields& fields) { Definitions().describe(fields, none); });
    json.member("type", "object");
  });
}

}  // namespace tidegate::gateway
