#include "tidegate/discovery/kubernetes_client.hpp"

#include <cstdlib>

#include "tidegate/discovery/query.hpp"
#include "tidegate/net/waits.hpp"

namespace tidegate::discovery {

namespace {

/// Throws std::runtime_error.
KubernetesAccess own_account() {
  const char* host = std::getenv("KUBERNETES_SERVICE_HOST");
  const char* port = std::getenv("KUBERNETES_SERVICE_PORT");
  if (host == nullptr || port == nullptr)
    throw std::runtime_error(
        "KUBERNETES_SERVICE_HOST or its port is not set, so this is no pod; give a kubeconfig or a url");
  const std::filesystem::path folder = "/var/run/secrets/kubernetes.io/serviceaccount";
  const net::HostPort server{host, parse_number<std::uint16_t>(port).value_or(0)};
  KubernetesAccess access{.url = http::Url::parse("https://" + server.text()),
                          .token_file = folder / "token"};
  access.tls.ca = config::File{folder / "ca.crt", config::read_file(folder / "ca.crt")};
  access.tls.prepare();
  return access;
}

http_client::Request signed_request(const KubernetesAccess& access, std::string_view target) {
  http_client::Request request = json_request(access.url.value(), target, access.tls);
  std::string token(
      without_bom(access.token_file.empty() ? access.token : config::read_file(access.token_file)));
  std::erase_if(token, [](char c) { return c == ' ' || is_control(c); });
  if (!token.empty()) request.headers.emplace_back("Authorization", "Bearer " + token);
  return request;
}

}  // namespace

Task<http_client::Request> KubernetesClient::request(std::string target) const {
  return net::result_on(readers_, [access = access_, target = std::move(target)] {
    return access->url ? signed_request(*access, target) : signed_request(own_account(), target);
  });
}

}  // namespace tidegate::discovery
