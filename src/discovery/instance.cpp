#include "tidegate/discovery/instance.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/http/target.hpp"

namespace tidegate::discovery {

using namespace config;

EndpointAddress EndpointAddress::parse(std::string_view text) {
  if (istarts_with(text, "unix:") && !parse_number<int>(text.substr(5))) {
    const std::string_view path = text.substr(text.substr(5).starts_with("///") ? 7 : 5);
    if (path.empty()) throw Invalid("needs the socket's path, as in unix:/run/app.sock");
    return {Scheme::local, {"localhost"}, std::string(path)};
  }
  EndpointAddress address;
  if (contains(text, "://")) {
    const http::Url url = http::Url::parse(text);
    if (url.target != "/") throw Invalid("cannot have a path; a route's rewrite can add one");
    address = {url.tls ? Scheme::https : Scheme::http, {url.host, url.port}};
  } else {
    address.place = net::HostPort::parse(text);
  }
  if (address.place.host.empty()) throw Invalid("needs a host before the port");
  if (address.place.port == 0) throw Invalid("cannot have port 0");
  return address;
}

std::string EndpointAddress::text() const {
  if (scheme == Scheme::local) return "unix:" + path;
  return (scheme == Scheme::https ? "https://" : scheme == Scheme::http ? "http://" : "") + place.text();
}

void EndpointOptions::describe(Fields& fields) {
  fields.require("address", address, Parsed<EndpointAddress>{},
                 "host:port, http://host:port, https://host or unix:/path.");
  fields.add("weight", weight, Integer{0, max_weight}, "Its share of requests. At 0 it gets no new ones.");
  fields.add("zone", zone, Text{}, "Where it runs, as server.zone names it.");
  fields.add("tier", tier, Integer{0, 65535}, "A later tier gets requests as the earlier ones fail.");
  if (!fields.checking() || address.scheme != EndpointAddress::Scheme::local) return;
  address.path = fields.reader().resolve(address.path, fields.place("address").at).string();
  if (address.path.size() > net::SocketAddress::max_path)
    fields.error("address",
                 fmt::format("a socket's path has at most {} bytes", net::SocketAddress::max_path));
}

Instance Instance::at(std::string_view host, std::optional<std::int64_t> port) {
  Instance instance;
  instance.ip = net::Ip::from(host);
  const auto is_of_name = [](char c) { return is_alnum(c) || c == '.' || c == '-' || c == '_'; };
  const bool is_name = host.size() <= 254 && std::ranges::all_of(host, is_of_name) &&
                       host.find_first_not_of("0123456789.") != std::string_view::npos;
  if (!instance.ip && !is_name)
    throw Invalid(fmt::format("\"{}\" is neither an address nor a host name", printable(host.substr(0, 64))));
  if (!port || *port < 1 || *port > 65535) throw Invalid(fmt::format("{} has no valid port", host));
  instance.address.place = {std::string(host), static_cast<std::uint16_t>(*port)};
  return instance;
}

}  // namespace tidegate::discovery
