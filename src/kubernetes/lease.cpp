#include "lease.hpp"

#include <boost/asio/ip/host_name.hpp>
#include <fmt/format.h>

#include "tidegate/base/events.hpp"
#include "tidegate/base/random.hpp"
#include "tidegate/discovery/resource_watch.hpp"
#include "tidegate/kubernetes/status.hpp"
#include "tidegate/net/waits.hpp"

namespace tidegate::kubernetes {

namespace {

// Those of Kubernetes' own controllers. A holder stops before any other replica may start.
constexpr std::chrono::seconds lease_duration = 15s;
constexpr Duration renew_deadline = 10s;
constexpr Duration retry_period = 2s;
constexpr Duration release_timeout = 1s;
constexpr int not_found = 404;
constexpr int conflict = 409;

std::string_view holder_of(const json::value& lease) {
  return text_at(lease, {"spec", "holderIdentity"});
}

std::string micro_time(Micros time) {
  std::string text = timestamp_of(time);
  return text.insert(text.size() - 1, fmt::format(".{:06}", time % 1'000'000));
}

}  // namespace

std::string Lease::new_identity() {
  return fmt::format("{}_{:016x}", boost::asio::ip::host_name(), random_seed());
}

Lease::Lease(discovery::QueryContext& context,
             const std::shared_ptr<const discovery::KubernetesClient>& client, std::string_view key,
             std::string identity, std::function<void()> on_acquired)
    : namespace_name_(key.substr(0, key.find('/'))),
      name_(key.substr(key.find('/') + 1)),
      collection_(discovery::Collection::path_of("coordination.k8s.io/v1", namespace_name_, "leases")),
      identity_(std::move(identity)),
      on_acquired_(std::move(on_acquired)),
      session_(context.resolver, client, renew_deadline / 2),
      last_session_(context.resolver, client, release_timeout),
      query_(context, fmt::format("the Lease {}", key), "") {
  task_.start(compete());
}

Task<> Lease::compete() {
  while (true) {
    Duration pause = retry_period;
    try {
      co_await try_to_hold();
      query_.succeed();
    } catch (const std::exception& error) {
      query_.fail(discovery::cause_of(error));
      // A holder that waited as long as it is asked to would lose the Lease.
      if (!is_held()) pause = std::max(pause, discovery::wait_asked_by(error));
    }
    co_await net::sleep_for(pause);
  }
}

Task<> Lease::try_to_hold() {
  const Time began = Clock::now();
  const std::string path = collection_ + "/" + name_;
  ApiSession::Reply reply = co_await session_.call("GET", path, nullptr);
  const bool exists = reply.status != not_found;
  if (exists && !reply.is_ok()) throw reply.refusal();
  if (exists && !is_free(reply.body)) {
    held_until_ = {};
    co_return;
  }
  if (!exists) {
    reply.body = {{"apiVersion", "coordination.k8s.io/v1"}, {"kind", "Lease"}};
    reply.body.as_object()["metadata"].emplace_object()["name"] = name_;
  }
  has_claimed_ = true;
  const std::string method = exists ? "PUT" : "POST";
  const std::string target = exists ? path : collection_;
  const ApiSession::Reply written = co_await session_.call(method, target, claimed(reply.body));
  if (written.status == conflict) co_return;
  if (!written.is_ok()) throw written.refusal();
  const bool was_held = is_held();
  held_until_ = began + renew_deadline;
  if (was_held) co_return;
  events::info(events::Kind::discovery, "kubernetes: this replica holds the Lease {}/{}, and writes statuses",
               namespace_name_, name_);
  on_acquired_();
}

bool Lease::is_free(const json::value& lease) {
  const std::string_view version = text_at(lease, {"metadata", "resourceVersion"});
  if (std::exchange(seen_version_, version) != version) seen_at_ = Clock::now();
  const std::chrono::seconds duration(
      integer_at(lease, {"spec", "leaseDurationSeconds"}).value_or(lease_duration.count()));
  return holder_of(lease).empty() || holder_of(lease) == identity_ || Clock::now() - seen_at_ > duration;
}

json::value Lease::claimed(json::value lease) const {
  const std::string now = micro_time(wall_clock());
  const bool is_renewal = holder_of(lease) == identity_;
  const std::int64_t transitions = integer_at(lease, {"spec", "leaseTransitions"}).value_or(-1);
  json::object spec{{"holderIdentity", identity_},
                    {"leaseDurationSeconds", lease_duration.count()},
                    {"acquireTime", is_renewal ? text_at(lease, {"spec", "acquireTime"}) : now},
                    {"renewTime", now},
                    {"leaseTransitions", transitions + (is_renewal ? 0 : 1)}};
  lease.as_object()["spec"] = std::move(spec);
  return lease;
}

void Lease::release(std::function<void()> done) {
  held_until_ = {};
  task_.start(give_up(std::move(done)));
}

Task<> Lease::give_up(std::function<void()> done) {
  const std::string path = collection_ + "/" + name_;
  try {
    // A renewal that was under way may land between the two calls.
    for (int attempts = has_claimed_ ? 2 : 0; attempts > 0; --attempts) {
      ApiSession::Reply reply = co_await last_session_.call("GET", path, nullptr);
      if (holder_of(reply.body) != identity_) break;
      reply.body.at("spec").at("holderIdentity") = "";
      const ApiSession::Reply written = co_await last_session_.call("PUT", path, reply.body);
      if (written.status != conflict) break;
    }
  } catch (const std::exception& error) {
    log::warn("kubernetes: the Lease is left to expire: {}", error.what());
  }
  done();
}

}  // namespace tidegate::kubernetes
