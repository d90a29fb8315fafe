#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tidegate/http/fetch.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/net/resolver.hpp"
#include "tidegate/net/tls_context.hpp"

namespace tidegate::http1 {

/// A request without a body to a URL. It tries each of the name's addresses, and a GET follows redirects.
class UrlFetch final : net::Job {
 public:
  static constexpr int max_redirects = 5;

  struct Request {
    http::Url url;
    std::string method = "GET";
    std::vector<std::pair<std::string, std::string>> headers;
    net::TlsClientOptions tls;
    /// In place of the URL's host, unless it is empty.
    std::string unix_socket;
    /// For each address and redirect.
    http::Fetch::Limits limits;
  };

  struct Result {
    /// Why there is no reply, or empty text.
    std::string fault;
    int status = 0;
    std::string body;
  };

  /// `done` runs later on this worker, unless the fetch is destroyed first, and may destroy it.
  UrlFetch(net::Resolver& resolver, Request request, std::function<void(const Result&)> done);

 private:
  void resolve();
  void run() override;
  void take_reply();
  void follow(std::string_view location);
  void end(const Result& result);

  net::Resolver& resolver_;
  Request request_;
  std::function<void(const Result&)> done_;
  /// Those that are still to be tried.
  std::vector<net::SocketAddress> addresses_;
  std::unique_ptr<http::Fetch> fetch_;
  int redirects_ = 0;
  /// Lets a lookup find out whether the fetch is still there.
  std::shared_ptr<UrlFetch*> self_ = std::make_shared<UrlFetch*>(this);
};

}  // namespace tidegate::http1
