#include "tidegate/telemetry/access_log.hpp"

#include <algorithm>
#include <charconv>

#include "tidegate/base/json_writer.hpp"
#include "tidegate/base/random.hpp"
#include "tidegate/http/target.hpp"

namespace tidegate::telemetry {

namespace {

// Large enough that the writer's wake-up costs a request next to nothing, and soon enough for `tail -f`.
constexpr std::size_t batch_size = Buffer::large_block - 4096;
constexpr Duration batch_age = 100ms;

/// What follows a "user:password@", which only a malformed request has.
std::string_view without_login(std::string_view text) {
  return text.substr(text.rfind('@') + 1);
}

std::string label_of(std::string_view name) {
  std::string label = ",";
  append_json_string(label, name);
  return label + ":";
}

/// Its members are inlined, so that the sizes of labels are known and their copies are plain stores.
class Line {
 public:
  explicit Line(Buffer& out) : out_(out) {}

  /// `label` is the member's name with its punctuation.
  [[gnu::always_inline]] void text(std::string_view label, std::string_view value) {
    constexpr std::string_view null = "null";
    char* const next = begin(label, json_string_room(value.size()) + null.size());
    end(value.empty() ? std::copy(null.begin(), null.end(), next) : put_json_string(next, value));
  }

  [[gnu::always_inline]] void number(std::string_view label, std::uint64_t value) {
    char* const next = begin(label, max_digits);
    end(std::to_chars(next, next + max_digits, value).ptr);
  }

  [[gnu::always_inline]] void milliseconds(std::string_view label, Duration span) {
    const auto micros = static_cast<std::uint64_t>(std::max<Micros>(to_micros(span), 0));
    number(label, micros / 1000);
    const auto digit = [&](std::uint64_t unit) { return static_cast<char>('0' + micros / unit % 10); };
    const std::array<char, 4> fraction{'.', digit(100), digit(10), digit(1)};
    out_.append({fraction.data(), fraction.size()});
  }

 private:
  static constexpr std::size_t max_digits = 20;

  [[gnu::always_inline]] char* begin(std::string_view label, std::size_t room) {
    start_ = out_.prepare(label.size() + room).data();
    return std::copy(label.begin(), label.end(), start_);
  }
  void end(const char* next) { out_.commit(static_cast<std::size_t>(next - start_)); }

  Buffer& out_;
  char* start_ = nullptr;
};

}  // namespace

bool is_built_in_field(std::string_view name) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"time",   "request_id", "listener",   "client",      "method",    "host",
       "target", "protocol",   "status",     "bytes_in",    "bytes_out", "duration_ms",
       "route",  "upstream",   "endpoint",   "upstream_ms", "attempts",  "reason",
       "error",  "consumer",   "user_agent", "fallback",    "dry_run"});
  return std::ranges::find(names, name) != names.end();
}

bool is_logged(const http::Attribute& attribute) {
  using Kind = http::Attribute::Kind;
  if (attribute.kind == Kind::header) return attribute.name == "user-agent" || attribute.name == "host";
  return attribute.kind != Kind::cookie && attribute.kind != Kind::claim && attribute.kind != Kind::groups;
}

bool AccessLog::configure(const Settings& settings) {
  flush();
  secret_parameters_.insert(settings.secret_parameters.begin(), settings.secret_parameters.end());
  secret_headers_.insert(settings.secret_headers.begin(), settings.secret_headers.end());
  secret_cookies_.insert(settings.secret_cookies.begin(), settings.secret_cookies.end());
  masked_ = secret_parameters_;
  masked_.insert(settings.masked_parameters.begin(), settings.masked_parameters.end());
  logged_percent_ = settings.logged_percent;
  const auto is_free = [&](std::string_view name) {
    return std::ranges::none_of(settings.log_fields, [&](const auto& field) { return field.first == name; });
  };
  logs_plan_ = is_free("plan");
  logs_credential_ = is_free("credential");
  logs_cache_ = is_free("cache");
  logs_stale_for_ = is_free("stale_for");
  fields_.clear();
  for (const auto& [name, value] : settings.log_fields) fields_.emplace_back(label_of(name), value);
  return settings.logs_access;
}

bool AccessLog::is_left_out(const FinishedRequest& request) const {
  const resilience::Outcome& outcome = request.outcome;
  // A reply that an upstream cut off has a good status, and is as bad as a 5xx.
  const int status =
      outcome.status < 400 && outcome.failure ? http::info(outcome.failure.reason).status : outcome.status;
  return request.is_quiet ? status < 500 : status < 400 && !thread_random().percent(logged_percent_);
}

void AccessLog::write_fields(const FinishedRequest& request) {
  const auto mask = [&](const http::ValueTemplate::Part& part, std::optional<std::string_view> value) {
    using Kind = http::Attribute::Kind;
    const auto& [kind, name] = part.attribute;
    return value && (kind == Kind::query    ? masked_.contains(name)
                     : kind == Kind::cookie ? secret_cookies_.contains(name)
                                            : kind == Kind::header && secret_headers_.contains(name))
               ? masked_value
               : value;
  };
  Line line(batch_);
  for (const auto& [label, value] : fields_)
    line.text(
        label,
        value.fill(request.exchange, {request.record.route, request.outcome.status}, mask).value_or(""));
}

void AccessLog::write_script_fields(const http::Pairs& fields) {
  for (const auto& [name, json] : fields) {
    const std::string label = label_of(name);
    // A field of the config keeps its name.
    if (std::ranges::any_of(fields_, [&](const auto& field) { return field.first == label; })) continue;
    batch_.append(label);
    batch_.append(json);
  }
}

void AccessLog::on_arrival(http::Exchange& exchange) {
  RequestRecord::of(exchange).user_agent = exchange.request.headers.get(http::Field::user_agent);
}

void AccessLog::on_finished(const FinishedRequest& request) {
  if ((request.is_quiet || logged_percent_ < 100) && is_left_out(request)) return;
  http::Exchange& exchange = request.exchange;
  const RequestRecord& record = request.record;
  if (batch_.empty()) {
    batch_.prepare(Buffer::large_block);
    timer_.set_after(batch_age);
    epoch_ = wall_clock_offset();
  }
  const http::RequestInfo& info = exchange.info;
  std::string_view target = info.target.starts_with('/') ? info.target : without_login(info.target);
  for (const std::string& name : masked_)
    target = http::replace_query_value(target, name, masked_value, exchange.request.headers.text);

  Line line(batch_);
  line.text(R"({"time":)", format_timestamp(epoch_ + to_micros(info.arrived.time_since_epoch())));
  line.text(R"(,"request_id":)", exchange.request_id());
  line.text(R"(,"listener":)", info.listener);
  line.text(R"(,"client":)", info.client_text);
  line.text(R"(,"method":)", exchange.request.method);
  line.text(R"(,"host":)", record.route.empty() ? without_login(info.host) : info.host);
  line.text(R"(,"target":)", target);
  line.text(R"(,"protocol":)", info.protocol);
  line.number(R"(,"status":)", static_cast<std::uint64_t>(request.outcome.status));
  line.number(R"(,"bytes_in":)", info.bytes_in);
  line.number(R"(,"bytes_out":)", info.bytes_out);
  line.milliseconds(R"(,"duration_ms":)", request.duration);
  line.text(R"(,"route":)", record.route);
  line.text(R"(,"upstream":)", record.upstream);
  line.text(R"(,"endpoint":)", record.endpoint);
  line.milliseconds(R"(,"upstream_ms":)", record.upstream_time);
  line.number(R"(,"attempts":)", static_cast<std::uint64_t>(record.attempts));
  line.text(R"(,"reason":)", http::info(request.outcome.failure.reason).name);
  line.text(R"(,"error":)", request.outcome.failure.detail);
  line.text(R"(,"consumer":)", info.caller.consumer);
  line.text(R"(,"user_agent":)", record.user_agent);
  if (!info.caller.plan.empty() && logs_plan_) line.text(R"(,"plan":)", info.caller.plan);
  if (!info.caller.credential.empty() && logs_credential_)
    line.text(R"(,"credential":)", info.caller.credential);
  if (!record.fallback.empty()) line.text(R"(,"fallback":)", record.fallback);
  if (!record.cache.empty() && logs_cache_) line.text(R"(,"cache":)", record.cache);
  if (!record.stale_for.empty() && logs_stale_for_) line.text(R"(,"stale_for":)", record.stale_for);
  if (!record.dry_run.empty()) line.text(R"(,"dry_run":)", record.dry_run);
  if (!fields_.empty()) write_fields(request);
  if (record.script_fields != nullptr) write_script_fields(*record.script_fields);
  batch_.append("}\n");
  if (batch_.size() >= batch_size) flush();
}

void AccessLog::flush() {
  timer_.clear();
  if (batch_.empty()) return;
  writer_.write(std::string(batch_.view()));
  batch_.clear();
}

}  // namespace tidegate::telemetry
