#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace tidegate::http {

/// Why the gateway answered, or ended an exchange, itself.
enum class Reason : std::uint8_t {
  none,
  bad_request,
  client_timeout,
  body_too_large,
  header_too_large,
  unauthorized,
  forbidden,
  no_route,
  rate_limited,
  upstream_connect,
  upstream_tls,
  upstream_reset,
  upstream_protocol,
  breaker_open,
  bulkhead_full,
  no_healthy_endpoint,
  limit_store_down,
  auth_unavailable,
  too_many_connections,
  upstream_timeout,
  client_closed,
  fault_injected,
  internal_error,
  overloaded,
  concurrency_limited,
  script_error,
  not_cached,
  route_closed,
  invalid_route,
  draining,
};

struct ReasonInfo {
  std::string_view name;
  int status;
  /// RFC 9209's error type.
  std::string_view proxy_error;
  int grpc_status;
};

inline constexpr auto reasons = std::to_array<ReasonInfo>({
    {"", 0, "", 0},
    {"bad_request", 400, "http_request_error", 13},
    {"client_timeout", 408, "http_request_error", 4},
    {"body_too_large", 413, "http_request_error", 8},
    {"header_too_large", 431, "http_request_error", 8},
    {"unauthorized", 401, "http_request_denied", 16},
    {"forbidden", 403, "http_request_denied", 7},
    {"no_route", 404, "destination_not_found", 12},
    {"rate_limited", 429, "http_request_denied", 8},
    {"upstream_connect", 502, "connection_refused", 14},
    {"upstream_tls", 502, "tls_protocol_error", 14},
    {"upstream_reset", 502, "connection_terminated", 14},
    {"upstream_protocol", 502, "http_protocol_error", 14},
    {"breaker_open", 503, "destination_unavailable", 14},
    {"bulkhead_full", 503, "connection_limit_reached", 14},
    {"no_healthy_endpoint", 503, "destination_unavailable", 14},
    {"limit_store_down", 503, "proxy_internal_error", 14},
    {"auth_unavailable", 503, "proxy_internal_error", 14},
    {"too_many_connections", 503, "connection_limit_reached", 14},
    {"upstream_timeout", 504, "http_response_timeout", 4},
    {"client_closed", 499, "http_request_error", 1},
    {"fault_injected", 503, "proxy_internal_response", 14},
    {"internal_error", 500, "proxy_internal_error", 13},
    {"overloaded", 503, "proxy_internal_error", 14},
    {"concurrency_limited", 429, "http_request_denied", 8},
    {"script_error", 500, "proxy_internal_error", 13},
    {"not_cached", 504, "proxy_internal_response", 14},
    {"route_closed", 501, "proxy_configuration_error", 12},
    {"invalid_route", 500, "proxy_configuration_error", 14},
    {"draining", 503, "proxy_internal_response", 14},
});

constexpr const ReasonInfo& info(Reason reason) {
  return reasons[static_cast<std::size_t>(reason)];
}

/// Whether an upstream failed, or could not be called.
constexpr bool is_upstream_failure(Reason reason) {
  return reason == Reason::breaker_open || reason == Reason::bulkhead_full ||
         reason == Reason::no_healthy_endpoint || reason == Reason::overloaded ||
         info(reason).name.starts_with("upstream_");
}

/// For config values, in any letter case. Throws config::Invalid.
Reason parse_reason(std::string_view name);

struct Failure {
  explicit operator bool() const { return reason != Reason::none; }
  /// The reason's name, and the detail if there is one.
  std::string summary() const {
    return std::string(info(reason).name) + (detail.empty() ? "" : ": ") + detail;
  }

  Reason reason = Reason::none;
  /// The underlying cause, for the log. A client sees it only for bad_request.
  std::string detail;
};

/// The error type of RFC 9209.
std::string_view proxy_error(const Failure& failure);

std::string_view status_text(int status);

/// The HTTP status that means what a gRPC status does.
int status_of_grpc(std::string_view grpc_status);

/// Whether a reply with this status never has a body.
constexpr bool is_bodiless(int status) {
  return status < 200 || status == 204 || status == 304;
}

}  // namespace tidegate::http
