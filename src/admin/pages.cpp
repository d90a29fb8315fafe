#include "tidegate/admin/pages.hpp"

#include "commands.hpp"
#include "dashboard.hpp"
#include "events_page.hpp"
#include "guard.hpp"
#include "parameters.hpp"
#include "purge_page.hpp"
#include "replies.hpp"
#include "reporter.hpp"
#include "reports.hpp"
#include "tap_page.hpp"
#include "tidegate/http/header_values.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/http/whole_body.hpp"
#include "tidegate/net/lifetime.hpp"
#include "top_page.hpp"
#include "usage_page.hpp"

namespace tidegate::admin {

namespace {

constexpr std::size_t max_body = 64 * 1024;
constexpr std::string_view upstreams_path = "/upstreams/";
constexpr std::string_view routes_path = "/routes/";
constexpr std::string_view limits_path = "/limits/";
constexpr std::string_view purge_path = "/cache/purge";

/// Whether Accept names it, and gives plain text no more weight.
bool prefers_open_metrics(const http::Headers& headers) {
  const std::string_view accepted = headers.joined("Accept").value_or("");
  const double weight = http::weight_of("application/openmetrics-text", accepted).value_or(0);
  return weight > 0 && weight >= http::weight_of("text/plain", accepted).value_or(0);
}

/// Nothing if it has refused the request.
std::optional<Reporter::Report> history_report(http::Exchange& exchange) {
  const Duration span = 1min * number_parameter<std::uint8_t>(exchange.request, "minutes", 15).value_or(0);
  if (span > 0s && span <= TrafficHistory::length) return {{Reporter::Report::Kind::history, span}};
  reply_error(exchange, 400, "minutes takes a whole number from 1 to 15");
  return std::nullopt;
}

class Pages final : public http::Handler {
 public:
  explicit Pages(gateway::Gateway& gateway) : gateway_(gateway) {}

  Task<> handle(http::Exchange& exchange) override {
    if (exchange.response.status != 0) co_return;
    const std::string_view path = exchange.request.path();
    const bool is_command = path == "/reload" || path == "/upgrade" || path == "/explain" ||
                            path == purge_path || path.starts_with(upstreams_path) ||
                            path.starts_with(routes_path);
    const bool is_usage = path.starts_with(limits_path);
    const std::string_view methods = is_command ? "POST" : is_usage ? "GET, HEAD, DELETE" : "GET, HEAD";
    const std::string_view method = exchange.request.method;
    if (is_command ? method != "POST"
                   : method != "GET" && method != "HEAD" && !(is_usage && method == "DELETE")) {
      reply_error(exchange, 405, "the page does not take this method");
      exchange.response.headers.add("Allow", methods);
    } else if ((is_command || method == "DELETE") && path != "/upgrade" && gateway_.is_replaced()) {
      reply_error(exchange, 409, "an upgrade has replaced this process; connect again");
    } else if (is_usage) {
      if (is_authorized(exchange))
        co_await serve_usage(gateway_.share_snapshot(), path.substr(limits_path.size()), exchange);
    } else if (!is_command) {
      if (const auto report = show(path, exchange)) co_await reporter_.reply(*report, exchange);
    } else if (is_authorized(exchange)) {
      // g++ 12 miscompiles a conditional expression inside co_await.
      Task<> command = path == "/reload"    ? reload(exchange)
                       : path == "/upgrade" ? upgrade(exchange)
                                            : run_command(path, exchange);
      co_await std::move(command);
    }
    exchange.response.headers.add("Cache-Control", "no-store");
    exchange.response.headers.add("X-Content-Type-Options", "nosniff");
  }

 private:
  bool is_authorized(http::Exchange& exchange) const {
    return authorize_admin(gateway_.snapshot().options.admin, exchange);
  }

  /// Answers, or gives the report that is the answer.
  std::optional<Reporter::Report> show(std::string_view path, http::Exchange& exchange) const {
    using Kind = Reporter::Report::Kind;
    constexpr auto guarded =
        std::to_array<std::string_view>({"/status", "/config", "/history", "/events", "/top", "/tap"});
    if (path == "/metrics")
      return {{prefers_open_metrics(exchange.request.headers) ? Kind::open_metrics : Kind::metrics}};
    if (std::ranges::find(guarded, path) == guarded.end()) {
      show_small_page(path, exchange);
    } else if (is_authorized(exchange)) {
      if (path == "/status") return {{Kind::status}};
      if (path == "/config") return {{Kind::config}};
      if (path == "/history") return history_report(exchange);
      if (path == "/events") serve_events(gateway_.snapshot(), exchange);
      if (path == "/top") top_.serve(exchange);
      if (path == "/tap") serve_tap(gateway_, exchange);
    }
    return std::nullopt;
  }

  void show_small_page(std::string_view path, http::Exchange& exchange) const {
    if (path == "/readyz" && gateway_.draining() && !gateway_.is_replaced())
      return exchange.reply(503, "draining\n", "text/plain");
    if (path == "/readyz" && !gateway_.is_ready())
      return exchange.reply(503, "waiting for discovery\n", "text/plain");
    if (path == "/healthz" || path == "/readyz") return exchange.reply(200, "ok\n", "text/plain");
    if (!serve_dashboard(path, exchange)) reply_error(exchange, 404, "there is no such page");
  }

  /// Nothing if the exchange was stopped first, and has been refused.
  template <class Result>
  static Task<std::optional<Result>> outcome_of(std::function<void(std::function<void(const Result&)>)> begin,
                                                http::Exchange& exchange) {
    std::optional<Result> result;
    const net::Lifetime lifetime;
    begin(lifetime.guard([&](const Result& done) {
      result = done;
      exchange.wake();
    }));
    while (!result && !exchange.stopped()) co_await exchange.wait();
    if (!result) exchange.refuse_as_stopped();
    co_return result;
  }

  Task<> reload(http::Exchange& exchange) const {
    record_action(exchange, "a reload was asked for");
    gateway_.reopen_access_log();
    const auto begin = std::bind_front(&gateway::Gateway::reload, &gateway_);
    const auto result = co_await outcome_of<gateway::ReloadResult>(begin, exchange);
    if (result) reply_json(exchange, result->ok() ? 200 : 400, reload_json(*result));
  }

  Task<> upgrade(http::Exchange& exchange) const {
    record_action(exchange, "an upgrade was asked for");
    const auto begin = std::bind_front(&gateway::Gateway::upgrade, &gateway_);
    const auto result = co_await outcome_of<gateway::UpgradeResult>(begin, exchange);
    if (result)
      reply_json(exchange, result->ok() ? 200 : result->is_refused ? 409 : 500, upgrade_json(*result));
  }

  Task<> run_command(std::string_view path, http::Exchange& exchange) const {
    const std::optional<std::string> body = co_await http::read_request_body(exchange, max_body);
    if (!body) co_return;
    try {
      if (path == "/explain") co_return explain_request(gateway_, *body, exchange);
      if (path == purge_path) co_return co_await serve_purge(gateway_.share_snapshot(), *body, exchange);
      path.starts_with(routes_path)
          ? command_route(gateway_, path.substr(routes_path.size()), *body, exchange)
          : command_upstream(gateway_, path.substr(upstreams_path.size()), *body, exchange);
    } catch (const config::Invalid& invalid) {
      reply_error(exchange, 400, invalid.what());
    }
  }

  gateway::Gateway& gateway_;
  Reporter reporter_{gateway_};
  TopPage top_{gateway_};
};

}  // namespace

std::shared_ptr<http::Handler> make_pages(gateway::Gateway& gateway) {
  return std::make_shared<Pages>(gateway);
}

}  // namespace tidegate::admin
