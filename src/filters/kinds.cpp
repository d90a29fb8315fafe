#include "tidegate/filters/entry.hpp"

namespace tidegate::filters {

// Each line also declares its class, which its own source file defines.
constexpr auto built_in = std::to_array<Kind>({
    {"api_key", make<class ApiKey>},
    {"basic_auth", make<class BasicAuth>},
    {"cors", make<class Cors>},
    {"fault", make<class Fault>},
    {"forward_auth", make<class ForwardAuth>, "upstream"},
    {"grpc_web", make<class GrpcWeb>},
    {"ip_filter", make<class IpFilter>},
    {"jwt", make<class Jwt>},
    {"max_body", make<class MaxBody>, "size"},
    {"mirror", make<class Mirror>, "upstream"},
    {"rate_limit", make<class RateLimit>},
    {"request_headers", make<class RequestHeaders>},
    {"response_headers", make<class ResponseHeaders>},
});

namespace {

std::vector<Kind>& all_kinds() {
  static std::vector<Kind> all(built_in.begin(), built_in.end());
  return all;
}

}  // namespace

std::span<const Kind> kinds() {
  return all_kinds();
}

void add_kind(const Kind& kind) {
  all_kinds().push_back(kind);
}

}  // namespace tidegate::filters
