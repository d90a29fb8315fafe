#include "takeover.hpp"

#include <fmt/format.h>

#include "acme_waits.hpp"
#include "handover_messages.hpp"
#include "tidegate/base/json_reader.hpp"
#include "tidegate/base/version.hpp"
#include "tidegate/net/waits.hpp"

namespace tidegate::gateway {

using Message = server::HandoverChannel::Message;
using Closed = server::HandoverChannel::Closed;

Takeover::Takeover(const Gateway& gateway, Descriptor predecessor, Steps steps)
    : gateway_(gateway), channel_(std::move(predecessor)), steps_(std::move(steps)) {
  task_.start(run());
}

Task<> Takeover::run() {
  std::string error;
  try {
    co_await receive_sockets();
    steps_.start(std::move(sockets_));
    co_await await_stored_certificates(gateway_, (deadline_ - net::now()) / 4);
    co_await await_sources();
    co_await channel_.send(handover_head("prepared"));
    const bool must_reload = co_await receive_state();
    steps_.serve(control_path_, std::move(control_), must_reload);
  } catch (const std::exception& thrown) {
    error = thrown.what();
  }
  std::string answer = handover_head(error.empty() ? "serving" : "failed", [&](JsonWriter& json) {
    json.member("pid", ::getpid());
    json.member("release", version());
    json.nullable("error", error);
  });
  try {
    co_await channel_.send(std::move(answer));
  } catch (const Closed&) {
    // If it serves, it is now the only one that does.
  }
  steps_.done(error);
  try {
    if (error.empty()) co_await receive_state();
  } catch (const Closed&) {
    // The old process has drained.
  }
  channel_.close();
}

Task<> Takeover::receive_sockets() {
  const Message first = co_await channel_.receive();
  const boost::json::value offer = parse_json(first.head);
  const std::int64_t offered = integer_at(offer, {"version"}).value_or(0);
  if (offered < 1 || offered > handover_version)
    throw std::runtime_error(
        fmt::format("tidegate {} cannot take over in version {} of the upgrade's format; restart instead",
                    version(), offered));
  deadline_ = Time(1us * integer_at(offer, {"deadline_us"}).value_or(0));
  for (const boost::json::value& name : items_at(offer, {"upstreams_with_endpoints"}))
    upstreams_with_endpoints_.emplace(text_at(name, {}));
  for (;;) {
    Message message = co_await channel_.receive();
    const boost::json::value head = parse_json(message.head);
    const std::string_view type = text_at(head, {"type"});
    if (type == "start") co_return;
    if (type == "socket") sockets_.push_back(inherited_binding(head, std::move(message.descriptor)));
    if (type != "control") continue;
    control_path_ = text_at(head, {"path"});
    control_ = std::move(message.descriptor);
  }
}

// The old process may be living on the last answer of a registry that has failed since.
Task<> Takeover::await_sources() const {
  // Early enough for the old process to hear why.
  const Time give_up_at = deadline_ - (deadline_ - net::now()) / 4;
  for (std::string missing; !(missing = missing_source()).empty();) {
    if (net::now() >= give_up_at)
      throw std::runtime_error(missing + ", so the new process would serve less than the old one");
    co_await net::sleep_for(5ms);
  }
  // Sources that are new, or that the old process has not heard from either, get a moment.
  const Time serve_at = std::min(give_up_at, net::now() + 2s);
  while (!gateway_.is_ready() && net::now() < serve_at) co_await net::sleep_for(5ms);
}

std::string Takeover::missing_source() const {
  if (gateway_.awaits_cluster()) return "the cluster has not answered";
  for (const auto& [prefix, report] : gateway_.catalogs()) {
    const auto service = upstreams_with_endpoints_.lower_bound(prefix);
    if (report.state != discovery::SourceStatus::State::ok && !report.is_restored &&
        service != upstreams_with_endpoints_.end() && service->starts_with(prefix))
      return fmt::format("{} has not listed its services", report.target);
  }
  for (const upstream::EndpointManager* manager : gateway_.endpoint_managers()) {
    const discovery::EndpointTracker& tracker = manager->tracker();
    const std::string& name = manager->upstream()->name;
    if (!upstreams_with_endpoints_.contains(name)) continue;
    const bool has_unresolved = std::ranges::any_of(
        tracker.names(), [](const auto& entry) { return !entry.second->error().empty(); });
    if (!manager->has_answered() || tracker.is_waiting() || (has_unresolved && tracker.endpoints()->empty()))
      return fmt::format("upstream {} has no endpoints: {}", name, tracker.why_empty());
  }
  return {};
}

Task<bool> Takeover::receive_state() {
  for (;;) {
    const Message message = co_await channel_.receive();
    const boost::json::value head = parse_json(message.head);
    if (text_at(head, {"type"}) == "serve") co_return value_at(head, {"reload"}) == true;
    restore_state(gateway_, head, message.payload);
  }
}

}  // namespace tidegate::gateway
