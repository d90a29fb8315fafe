#include "admin_client.hpp"

#include <future>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_future.hpp>
#include <fmt/format.h>

#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/net/worker.hpp"
#include "tidegate/server/control_socket.hpp"

namespace tidegate::cli {

namespace {

// Under systemd's own 90 s, so that this is the one to say what happened.
constexpr Duration timeout = 80s;

std::optional<server::AdminOptions> admin_of(const std::string& config) {
  const gateway::Loaded loaded =
      gateway::load(config, nullptr, config::Secrets::required, gateway::Findings::errors);
  if (!loaded.snapshot) throw std::runtime_error(fmt::to_string(fmt::join(loaded.errors, "\n")));
  return loaded.snapshot->options.admin;
}

std::string url_of(const server::ListenAddress& address) {
  const std::string& host = address.host;
  return "http://" + net::HostPort{host.empty() || host == "0.0.0.0" ? "127.0.0.1"
                                   : host == "::"                    ? "::1"
                                                                     : host,
                                   address.port}
                         .text();
}

http_client::Request request_to_gateway(const std::string& config, const std::string& admin_url) {
  if (const auto socket = admin_url.empty() ? server::ControlSocket::find(config) : std::nullopt)
    return {.url = http::Url::parse("http://localhost"), .unix_socket = *socket};

  const char* variable = std::getenv("TIDEGATE_ADMIN_TOKEN");
  const bool has_all = !admin_url.empty() && (variable != nullptr || config.empty());
  const std::optional<server::AdminOptions> admin = has_all ? std::nullopt : admin_of(config);
  if (admin_url.empty() && (!admin || admin->address.port == 0))
    throw std::runtime_error(
        fmt::format("no gateway of this user is running with {}, and the file names no admin port; "
                    "give the path that it was started with, as its user",
                    config));

  http_client::Request request{http::Url::parse(admin_url.empty() ? url_of(admin->address) : admin_url)};
  const std::string token(trim(variable != nullptr ? variable : admin ? admin->token : ""));
  if (!token.empty())
    request.headers.emplace_back("Authorization", http::checked_header_value("Bearer " + token));
  return request;
}

}  // namespace

http_client::Response ask_gateway(const std::string& config, const std::string& admin_url,
                                  std::string_view method, std::string_view path) {
  http_client::Request request = request_to_gateway(config, admin_url);
  const std::string place = request.unix_socket.empty() ? request.url.authority : request.unix_socket;
  if (request.url.target.ends_with('/')) request.url.target.pop_back();
  request.url.target += path;
  request.method = method;
  request.timeout = timeout;
  request.max_body = 64 * 1024 * 1024;

  net::Resolver resolver;
  // It outlasts the worker, so that an exception is freed here: ThreadSanitizer cannot see its reference
  // count.
  std::shared_future<http_client::Response> response;
  const net::Worker worker("admin-client");
  response = boost::asio::co_spawn(worker.executor(), http_client::fetch(resolver, std::move(request)),
                                   boost::asio::use_future);
  try {
    return response.get();
  } catch (const http_client::Error& error) {
    throw std::runtime_error(fmt::format("no answer from the gateway at {}: {}", place, error.what()));
  }
}

}  // namespace tidegate::cli
