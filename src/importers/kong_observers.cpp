#include <algorithm>
#include <array>
#include <cmath>

#include "kong_plugins.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

void add_tracing(const KongPlugin& plugin, Model& model) {
  const Layers& config = plugin.config;
  const Value& endpoint = config[config["traces_endpoint"] ? "traces_endpoint" : "endpoint"];
  if (endpoint.is_empty()) throw Unsupported(plugin.at, "the plugin opentelemetry, which sends no traces");
  const std::string url = kong_text_with_variables(endpoint);
  Yaml tracing = Yaml::map(
      {{"otlp",
        url.find_first_of("?@") == std::string::npos ? url : model.hide(url, "otlp_url", endpoint.at)},
       {"service", "kong"}});
  for (const Value* attribute : config["resource_attributes"].members()) {
    if (attribute->name == "service.name") tracing.set("service", attribute->text());
    if (attribute->name != "service.name") tracing.set("attributes", attribute->name, attribute->text());
  }
  for (const Value* header : config["headers"].members())
    tracing.set("headers", header->name,
                model.hide(kong_text_with_variables(*header), "otlp_" + header->name, header->at));
  tracing.set("sample", only_if(static_cast<bool>(config["sampling_rate"]),
                                std::round(1e6 * config["sampling_rate"].real(0)) / 1e4));
  const std::string format = config["propagation.default_format"].fixed() + config["header_type"].fixed();
  tracing.set("propagate", only_if(contains(format, "b3"), std::vector<std::string>{"w3c", "b3"}));
  if (!model.set_section("tracing", plugin.at, tracing))
    throw Unsupported(plugin.at, "a second opentelemetry plugin, since tracing is one for all routes");
  if (plugin.specificity() > 0) model.notes.note(plugin.at, "tracing now covers every route");
  config.skip({"queue", "batch_span_count", "batch_flush_delay", "connect_timeout", "send_timeout",
               "read_timeout", "propagation", "sampling_strategy", "endpoint"});
  plugin.report_unread(model.notes);
}

void add_observer(const KongPlugin& plugin, Model& model) {
  if (plugin.name == "opentelemetry") return add_tracing(plugin, model);
  if (plugin.name == "prometheus") return model.add_admin_listener(plugin.at);
  if (plugin.name != "file-log")
    throw Unsupported(
        plugin.at,
        plugin.title() +
            " has no counterpart; there are an access log in JSON, Prometheus metrics and OTLP traces");
  const std::string path = plugin.config["path"].text();
  if (!model.set_section(
          "log", plugin.at,
          Yaml::map({{"access", path == "/dev/stdout" || path == "/dev/stderr" ? "stdout" : path}})))
    throw Unsupported(plugin.at, "a second file-log, since there is one access log");
  model.notes.note(plugin.at, "the access log covers every route, and has other fields");
}

}  // namespace

bool is_kong_observer(std::string_view plugin) {
  constexpr auto names = std::to_array<std::string_view>(
      {"prometheus", "opentelemetry", "zipkin", "datadog", "statsd", "statsd-advanced", "app-dynamics",
       "file-log", "http-log", "tcp-log", "udp-log", "kafka-log", "syslog", "loggly"});
  return std::ranges::count(names, plugin) > 0;
}

void add_kong_observers(const KongEntities& entities, Model& model) {
  for (const KongPlugin& plugin : entities.plugins()) {
    if (is_kong_observer(plugin.name))
      model.notes.attempt(Level::left_out, [&] { add_observer(plugin, model); });
  }
}

}  // namespace tidegate::importers
