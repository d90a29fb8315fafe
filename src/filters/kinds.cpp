#include <algorithm>
#include <iterator>

#include "auth_filter.hpp"
#include "tidegate/filters/entry.hpp"

namespace tidegate::filters {

// Each line also declares its class, which its own source file defines.
constexpr auto built_in = std::to_array<Kind>({
    {"any_of", make<class AnyOf>, "filters", true},
    {"api_key", make<class ApiKey>},
    {"basic_auth", make<class BasicAuth>},
    {"cache", make<class Cache>},
    {"client_cert", make<class ClientCert>},
    {"closed", make<class Closed>, "why"},
    {"compress", make<class Compress>},
    {"concurrency_limit", make<class ConcurrencyLimit>},
    {"consumer_headers", make<class ConsumerHeaders>},
    {"cors", make<class Cors>},
    {"fault", make<class Fault>},
    {"forward_auth", make<class ForwardAuth>, "upstream"},
    {"grpc_web", make<class GrpcWeb>},
    {"introspect", make<class Introspect>},
    {"ip_filter", make<class IpFilter>},
    {"jwt", make<class Jwt>},
    {"lua", make<class Lua>, "file"},
    {"max_body", make<class MaxBody>, "size"},
    {"mirror", make<class Mirror>, "upstream"},
    {"rate_limit", make<class RateLimit>},
    {"request_headers", make<class RequestHeaders>},
    {"request_query", make<class RequestQuery>},
    {"require", make<class Require>},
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

std::vector<Kind> auth_kinds() {
  std::vector<Kind> found;
  std::ranges::copy_if(kinds(), std::back_inserter(found), [](const Kind& kind) {
    return dynamic_cast<const AuthFilter*>(kind.make().get()) != nullptr;
  });
  return found;
}

std::vector<std::string_view> names_of(std::span<const Kind> some) {
  std::vector<std::string_view> names;
  for (const Kind& kind : some) names.push_back(kind.name);
  return names;
}

}  // namespace tidegate::filters
