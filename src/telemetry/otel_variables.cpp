#include "otel_variables.hpp"

#include "tidegate/base/environment.hpp"

namespace tidegate::telemetry {

using config::Invalid;

namespace {

std::string_view variable(const std::string& name) {
  return trim(environment_variable(name.c_str()));
}

/// The one for traces, if it is set, and else the one for all signals.
std::string exporter_variable(std::string_view suffix) {
  const std::string for_traces = fmt::format("OTEL_EXPORTER_OTLP_TRACES_{}", suffix);
  return !variable(for_traces).empty() ? for_traces : fmt::format("OTEL_EXPORTER_OTLP_{}", suffix);
}

/// The text stays out of messages, since it may hold a key.
config::Named<std::string> parse_pairs(std::string_view list) {
  config::Named<std::string> pairs;
  Arena arena;
  while (!list.empty()) {
    std::string_view value = trim(take_until(list, ','));
    if (value.empty()) continue;
    if (!contains(value, "=") || value.front() == '=') throw Invalid("it takes name=value,name=value");
    const std::string_view name = trim(take_until(value, '='));
    pairs.emplace_back(http::percent_decode(name, arena), http::percent_decode(trim(value), arena));
  }
  return pairs;
}

void add_missing(config::Named<std::string>& pairs, const config::Named<std::string>& more) {
  for (const auto& pair : more) {
    if (std::ranges::none_of(pairs, [&](const auto& had) { return iequals(had.first, pair.first); }))
      pairs.push_back(pair);
  }
}

Duration parse_milliseconds(std::string_view text, const config::Span& range) {
  return 1ms * config::Integer{range.min / 1ms, range.max / 1ms}.parse(text);
}

class Variables {
 public:
  Variables(TracingOptions& options, const config::Fields& fields) : options_(options), fields_(fields) {}

  void read_switches() {
    for (const auto& [name, off] :
         {std::pair{"OTEL_SDK_DISABLED", "true"}, {"OTEL_TRACES_EXPORTER", "none"}}) {
      if (!iequals(variable(name), off)) continue;
      options_.is_disabled = true;
      fields_.note({}, fmt::format("is turned off by {}={}", name, off));
    }
  }

  /// Returns whether the URL has the whole path.
  bool read_collector() {
    read("protocol", exporter_variable("PROTOCOL"), [&](std::string_view text) {
      static constexpr auto names = std::to_array<std::string_view>({"http/protobuf", "grpc"});
      options_.protocol = static_cast<TracingOptions::Protocol>(config::Choice{names}.index_of(text));
    });
    const std::string endpoint = exporter_variable("ENDPOINT");
    bool has_whole_url = false;
    read("otlp", endpoint, [&](std::string_view text) {
      const bool lacks_scheme = options_.protocol == TracingOptions::Protocol::grpc && !contains(text, "://");
      const std::string_view scheme = !lacks_scheme                                              ? ""
                                      : iequals(variable(exporter_variable("INSECURE")), "true") ? "http://"
                                                                                                 : "https://";
      options_.otlp = http::Url::parse(fmt::format("{}{}", scheme, text));
      has_whole_url = contains(endpoint, "TRACES");
    });
    read({}, exporter_variable("HEADERS"), [&](std::string_view text) {
      const config::Named<std::string> headers = parse_pairs(text);
      for (const auto& [name, value] : headers) {
        if (!http::is_token(name) || !http::is_field_value(value))
          throw Invalid("it has text that cannot stand in a header");
        http::checked_settable_header(name);
      }
      add_missing(options_.headers, headers);
    });
    read("timeout", exporter_variable("TIMEOUT"), [&](std::string_view text) {
      options_.timeout = parse_milliseconds(text, TracingOptions::timeout_format);
    });
    read("interval", "OTEL_BSP_SCHEDULE_DELAY", [&](std::string_view text) {
      options_.interval = parse_milliseconds(text, TracingOptions::interval_format);
    });
    read("compression", exporter_variable("COMPRESSION"), [&](std::string_view text) {
      options_.compression = static_cast<TracingOptions::Compression>(
          config::Choice{TracingOptions::compression_names}.index_of(text));
    });
    return has_whole_url;
  }

  void read_tls() {
    if (fields_.has("tls") || !options_.otlp || !options_.otlp->tls) return;
    net::TlsClientOptions tls;
    for (const auto& [suffix, member] :
         {std::pair{"CERTIFICATE", &tls.ca}, {"CLIENT_CERTIFICATE", &tls.cert}, {"CLIENT_KEY", &tls.key}}) {
      read({}, exporter_variable(suffix), [&, file = member](std::string_view path) {
        const auto content =
            fields_.reader().read_named_file(std::filesystem::absolute(path).string(), fields_.place().at);
        *file = config::File{std::string(path), std::string(without_bom(content.value_or(""))), !content};
      });
    }
    if (tls.cert.has_value() != tls.key.has_value())
      throw Invalid("needs both OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY, or neither");
    if (!tls.ca && !tls.cert) return;
    tls.prepare();
    options_.tls = std::move(tls);
  }

  void read_resource() {
    read({}, "OTEL_RESOURCE_ATTRIBUTES",
         [&](std::string_view text) { add_missing(options_.attributes, parse_pairs(text)); });
    // From the weakest source to the strongest.
    const auto named =
        std::ranges::find(options_.attributes, "service.name", &std::pair<std::string, std::string>::first);
    if (named != options_.attributes.end()) {
      if (!fields_.has("service")) options_.service = named->second;
      options_.attributes.erase(named);
    }
    read("service", "OTEL_SERVICE_NAME", [&](std::string_view text) { options_.service = text; });
  }

  void read_sampler() {
    read("sample", "OTEL_TRACES_SAMPLER", [&](std::string_view text) {
      constexpr std::string_view parent_based = "parentbased_";
      static constexpr auto names =
          std::to_array<std::string_view>({"always_off", "always_on", "traceidratio"});
      const bool follows_caller = istarts_with(text, parent_based);
      const std::string_view kind =
          names[config::Choice{names}.index_of(text.substr(follows_caller ? parent_based.size() : 0))];
      options_.sample = kind == "always_off" ? 0 : 100;
      if (!fields_.has("follow_caller")) options_.follows_caller = follows_caller;
      if (kind == "traceidratio") read_ratio();
    });
  }

  void read_propagators() {
    read("propagate", "OTEL_PROPAGATORS", [&](std::string_view list) {
      options_.propagate.clear();
      while (!list.empty()) {
        const std::string name = lowercase(trim(take_until(list, ',')));
        if (name == "tracecontext") {
          options_.propagate.push_back(TracingOptions::Format::w3c);
        } else if (name == "b3" || name == "b3multi") {
          options_.propagate.push_back(TracingOptions::Format::b3);
        } else if (name != "baggage" && name != "none") {
          fields_.warn({}, fmt::format("OTEL_PROPAGATORS has \"{}\", whose headers only pass through", name));
        }
      }
    });
  }

 private:
  void read_ratio() {
    read({}, "OTEL_TRACES_SAMPLER_ARG", [&](std::string_view text) {
      const double ratio = parse_number<double>(text).value_or(-1);
      if (!(ratio >= 0 && ratio <= 1)) throw Invalid("it takes a number from 0 to 1");
      options_.sample = 100 * ratio;
    });
  }

  /// Unless the block has `key`.
  void read(std::string_view key, const std::string& name,
            const std::function<void(std::string_view)>& take) const {
    if (variable(name).empty() || fields_.has(key)) return;
    try {
      take(variable(name));
    } catch (const Invalid& invalid) {
      fields_.warn({}, fmt::format("{} is ignored: {}", name, invalid.what()));
    }
  }

  TracingOptions& options_;
  const config::Fields& fields_;
};

}  // namespace

bool apply_otel_variables(TracingOptions& options, const config::Fields& fields) {
  Variables variables(options, fields);
  variables.read_switches();
  const bool has_whole_url = variables.read_collector();
  variables.read_tls();
  variables.read_resource();
  variables.read_sampler();
  variables.read_propagators();
  return has_whole_url;
}

}  // namespace tidegate::telemetry
