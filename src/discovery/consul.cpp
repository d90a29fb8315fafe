#include "consul.hpp"

#include <fmt/format.h>

#include "consul_reply.hpp"
#include "tidegate/net/timer.hpp"
#include "tidegate/net/waits.hpp"

namespace tidegate::discovery {

using Kind = ConsulReply::Kind;

namespace {

constexpr auto blocking_wait = 30s;
// The least time from one query to the next: after a change, and after a server that did not wait for one.
constexpr Duration min_interval = 50ms;
constexpr Duration min_idle_interval = 1s;

Task<ConsulReply> parse(net::BlockingPool& readers, Kind kind, http_client::Response response) {
  return net::result_on(readers, [kind, kept = std::make_shared<http_client::Response>(std::move(response))] {
    return ConsulReply(kind, *kept);
  });
}

}  // namespace

/// One service, or the catalog.
class Consul::Watch final : net::Job, public std::enable_shared_from_this<Watch> {
 public:
  Watch(std::shared_ptr<Consul> consul, Kind of_kind, std::string at_path, std::string subject)
      : kind(of_kind),
        path(std::move(at_path)),
        query(consul->context_, "consul at " + consul->options_.url.authority, std::move(subject)),
        consul_(std::move(consul)) {
    wake();
  }

  ~Watch() override { consul_->blocking_count_ -= holds_place_ ? 1 : 0; }

  void take(ConsulReply next) {
    last = std::move(next);
    query.succeed();
    query.changed.notify();
  }

  void poll_later() {
    timer_.set_after(query.status().error.empty() ? consul_->options_.refresh : query.backoff());
  }

  const Kind kind;
  const std::string path;
  Query query;
  std::optional<ConsulReply> last;

 private:
  void run() override {
    timer_.clear();
    holds_place_ = kind == Kind::health && consul_->blocking_count_ < consul_->options_.max_watches;
    consul_->blocking_count_ += holds_place_ ? 1 : 0;
    holds_place_ || kind == Kind::catalog ? task_.start(follow()) : consul_->enqueue(weak_from_this());
  }

  Task<> follow() {
    for (std::uint64_t index = 0;;) {
      const Time began = Clock::now();
      Duration pause{};
      try {
        // On a new connection each time, so that a restart of the agent is always seen.
        http_client::Request request = consul_->request(path, index);
        http_client::Response response =
            co_await http_client::fetch(consul_->context_.resolver, std::move(request));
        ConsulReply reply = co_await parse(consul_->context_.readers, kind, std::move(response));
        pause = began + (reply.index == index ? min_idle_interval : min_interval) - Clock::now();
        // An index that fell belongs to another history, whose changes the old one would hide.
        index = reply.index < index ? 0 : reply.index;
        take(std::move(reply));
      } catch (const std::exception& error) {
        index = 0;
        query.fail(cause_of(error));
        pause = query.backoff();
      }
      co_await net::sleep_for(pause);
    }
  }

  std::shared_ptr<Consul> consul_;
  bool holds_place_ = false;
  net::Timer timer_{*this};
  net::TaskHandle task_;
};

http_client::Request Consul::request(const std::string& path, std::uint64_t index) const {
  std::string target = fmt::format("{}?index={}&wait={}s", path, index, blocking_wait.count());
  if (!options_.datacenter.empty()) target += "&dc=" + http::percent_encode(options_.datacenter);
  http_client::Request request =
      json_request(options_.url, target, options_.tls.value_or(net::TlsClientOptions{}));
  if (!options_.token.empty()) request.headers.emplace_back("Authorization", "Bearer " + options_.token);
  // Consul adds up to a sixteenth to the wait.
  if (index > 0) request.timeout += blocking_wait + Duration(blocking_wait) / 16;
  return request;
}

void Consul::enqueue(std::weak_ptr<Watch> watch) {
  due_.push_back(std::move(watch));
  if (due_.size() == 1) poller_.start(poll_due());
}

Task<> Consul::poll_due() {
  // While the agent cannot be reached, those behind the first would each wait for the same timeout.
  std::string unreachable;
  for (; !due_.empty(); due_.pop_front()) {
    if (due_.front().expired()) continue;
    std::optional<ConsulReply> reply;
    std::string fault = unreachable;
    try {
      if (fault.empty()) {
        http_client::Request next = request(due_.front().lock()->path, 0);
        http_client::Response response = co_await session_.fetch(context_.resolver, std::move(next));
        reply = co_await parse(context_.readers, Kind::health, std::move(response));
      }
    } catch (const http_client::Error& error) {
      fault = unreachable = error.what();
    } catch (const std::exception& error) {
      fault = cause_of(error);
    }
    if (const std::shared_ptr<Watch> watch = due_.front().lock()) {
      reply ? watch->take(std::move(*reply)) : watch->query.fail(fault);
      watch->poll_later();
    }
  }
}

std::unique_ptr<EndpointSource> Consul::endpoints(const Target& target, net::Job& observer) {
  const std::string path = "/v1/health/service/" + http::percent_encode(target.name);
  return std::make_unique<QuerySource<Answer, Watch>>(
      watches_.share(path, shared_from_this(), Kind::health, path, target.name), observer,
      [tags = target.tags](const Watch& watch) {
        return watch.last ? std::optional(watch.last->with_tags(tags)) : std::nullopt;
      });
}

std::unique_ptr<ServiceSource> Consul::services(net::Job& observer) {
  const std::string path = "/v1/catalog/services";
  return std::make_unique<QuerySource<ServiceNames, Watch>>(
      watches_.share(path, shared_from_this(), Kind::catalog, path, "the catalog"), observer,
      [](const Watch& watch) { return watch.last ? std::optional(watch.last->names) : std::nullopt; });
}

}  // namespace tidegate::discovery
