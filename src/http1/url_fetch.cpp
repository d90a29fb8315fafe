#include "tidegate/http1/url_fetch.hpp"

#include <fmt/format.h>

#include "tidegate/http1/http1.hpp"

namespace tidegate::http1 {

namespace {

/// Throws config::Invalid.
http::Url resolve_reference(const http::Url& base, std::string_view reference) {
  const std::string scheme = base.tls ? "https:" : "http:";
  if (reference.starts_with("//")) return http::Url::parse(scheme + std::string(reference));
  if (contains(reference.substr(0, reference.find_first_of("/?")), ":")) return http::Url::parse(reference);
  std::string path = base.target.substr(0, base.target.find('?'));
  if (!reference.starts_with('?')) path.resize(reference.starts_with('/') ? 0 : path.rfind('/') + 1);
  http::Url url = http::Url::parse(fmt::format("{}//{}{}{}", scheme, base.authority, path, reference));
  Arena arena;
  const std::size_t path_size = std::min(url.target.find('?'), url.target.size());
  if (const auto normal = http::normalize_path(std::string_view(url.target).substr(0, path_size), arena))
    url.target = std::string(normal->forwarded) + url.target.substr(path_size);
  return url;
}

}  // namespace

UrlFetch::UrlFetch(net::Resolver& resolver, Request request, std::function<void(const Result&)> done)
    : resolver_(resolver), request_(std::move(request)), done_(std::move(done)) {
  resolve();
}

void UrlFetch::resolve() {
  addresses_.clear();
  if (!request_.unix_socket.empty()) {
    addresses_.emplace_back(request_.unix_socket);
    return wake();
  }
  resolver_.resolve(request_.url.host, [weak = std::weak_ptr(self_)](const net::Resolver::Answer& answer) {
    if (weak.expired()) return;
    UrlFetch& self = **weak.lock();
    if (answer.addresses.empty())
      return self.end({fmt::format("{} does not resolve: {}", self.request_.url.host, answer.error)});
    for (const net::Ip& ip : answer.addresses) self.addresses_.emplace_back(ip, self.request_.url.port);
    self.wake();
  });
}

void UrlFetch::run() {
  const http::Url& url = request_.url;
  fetch_ = std::make_unique<http::Fetch>();
  http::Exchange& exchange = fetch_->exchange();
  exchange.request.method = exchange.keep(request_.method);
  exchange.request.target = exchange.keep(url.target);
  for (const auto& [name, value] : request_.headers) exchange.request.headers.add_copy(name, value);
  exchange.request.headers.add("User-Agent", "tidegate");
  const auto tls = url.tls ? std::make_shared<net::TlsClient>(request_.tls, url.host) : nullptr;
  fetch_->start(make_pool({addresses_.front(), tls, url.authority, net::Reserve::may_use}), request_.limits,
                [this] { take_reply(); });
  addresses_.erase(addresses_.begin());
}

void UrlFetch::take_reply() {
  const bool is_get = request_.method == "GET";
  if (const http::Failure& failure = fetch_->failure()) {
    const bool may_repeat = is_get || failure.reason == http::Reason::upstream_connect;
    return may_repeat && !addresses_.empty() ? wake() : end({failure.detail});
  }
  const int status = fetch_->response().status;
  const auto location = fetch_->response().headers.find("Location");
  if (is_get && location && ((status >= 301 && status <= 303) || status == 307 || status == 308))
    return follow(*location);
  end({{}, status, fetch_->body()});
}

void UrlFetch::follow(std::string_view location) {
  if (++redirects_ > max_redirects) return end({fmt::format("more than {} redirects", max_redirects)});
  http::Url next;
  try {
    next = resolve_reference(request_.url, location);
  } catch (const config::Invalid& invalid) {
    return end({fmt::format("a redirect that cannot be followed: {}", invalid.what())});
  }
  if (request_.url.tls && !next.tls) return end({"a redirect from https:// to http://"});
  if (next.host != request_.url.host) request_.tls.server_name.clear();
  request_.url = std::move(next);
  resolve();
}

void UrlFetch::end(const Result& result) {
  std::exchange(done_, {})(result);
}

}  // namespace tidegate::http1
