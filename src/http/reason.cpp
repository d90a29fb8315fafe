#include "tidegate/http/reason.hpp"

#include <boost/beast/http/status.hpp>

#include "tidegate/base/text.hpp"
#include "tidegate/config/scalars.hpp"

namespace tidegate::http {

Reason parse_reason(std::string_view name) {
  std::vector<std::string_view> names;
  for (const ReasonInfo& each : std::span(reasons).subspan(1)) names.push_back(each.name);
  return static_cast<Reason>(config::Choice{names}.index_of(name) + 1);
}

std::string_view proxy_error(const Failure& failure) {
  if (failure.reason == Reason::upstream_connect && contains(failure.detail, "timed out"))
    return "connection_timeout";
  if (failure.reason == Reason::upstream_tls && contains(failure.detail, "certificate verify failed"))
    return "tls_certificate_error";
  return info(failure.reason).proxy_error;
}

std::string_view status_text(int status) {
  namespace beast = boost::beast::http;
  const beast::status known = beast::int_to_status(static_cast<unsigned>(status));
  return known == beast::status::unknown ? std::string_view()
                                         : std::string_view(beast::obsolete_reason(known));
}

int status_of_grpc(std::string_view grpc_status) {
  // As in google.rpc.Code.
  constexpr std::array statuses = {200, 499, 500, 400, 504, 404, 409, 403, 429,
                                   400, 409, 400, 501, 500, 503, 500, 401};
  const std::size_t code = parse_number<std::size_t>(grpc_status).value_or(statuses.size());
  return code < statuses.size() ? statuses[code] : 500;
}

}  // namespace tidegate::http
