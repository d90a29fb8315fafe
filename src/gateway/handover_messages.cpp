#include "handover_messages.hpp"

#include <cstring>

#include "tidegate/base/json_reader.hpp"
#include "tidegate/net/socket.hpp"

namespace tidegate::gateway {

namespace json = boost::json;
using resilience::Breaker;

namespace {

constexpr std::array<std::string_view, 3> probe_state_names = {"pending", "passing", "failing"};

std::string_view name_in(const auto& names, auto value) {
  return names[static_cast<std::size_t>(value)];
}

template <class Enum>
Enum choice_at(const json::value& owner, std::string_view member, std::span<const std::string_view> names) {
  return static_cast<Enum>(config::Choice{names}.index_of(text_at(owner, {member})));
}

std::uint64_t count_at(const json::value& owner, std::string_view member) {
  return static_cast<std::uint64_t>(integer_at(owner, {member}).value_or(0));
}

Duration span_at(const json::value& owner, std::string_view member) {
  constexpr Micros longest = Duration::max() / 4us;
  return 1us * std::clamp(integer_at(owner, {member}).value_or(0), -longest, longest);
}

void write_breaker(JsonWriter& out, const Breaker::Status& status) {
  out.key("breaker").object([&] {
    out.member("state", name_in(Breaker::state_names, status.state));
    out.member("force", name_in(Breaker::force_names, status.force));
    out.member("trips", status.trips);
    out.member("trip_requests", status.last_trip.requests);
    out.member("trip_failures", status.last_trip.failures);
    out.member("trip_at_us", to_micros(status.last_trip_at.time_since_epoch()));
    out.member("trip_cause", status.last_trip_cause);
  });
}

Breaker::Status read_breaker(const json::value& head) {
  const json::value& saved = value_at(head, {"breaker"});
  return {.state = choice_at<Breaker::State>(saved, "state", Breaker::state_names),
          .force = choice_at<Breaker::Force>(saved, "force", Breaker::force_names),
          .trips = count_at(saved, "trips"),
          .last_trip = {count_at(saved, "trip_requests"), count_at(saved, "trip_failures")},
          .last_trip_at = Time(span_at(saved, "trip_at_us")),
          .last_trip_cause = std::string(text_at(saved, {"trip_cause"}))};
}

void write_health(JsonWriter& out, const std::string& id, const upstream::Health::Saved& health) {
  out.member("id", id);
  out.member("probe", name_in(probe_state_names, health.probe_state));
  out.member("probe_cause", health.probe_cause);
  out.member("drained", health.drained);
  out.member("ejected", health.ejected);
  out.member("ejected_until_us", to_micros(health.ejected_until.time_since_epoch()));
  out.member("ejection_us", to_micros(health.last_ejection));
  out.member("ejection_cause", health.ejection_cause);
}

upstream::EndpointManager::Saved read_endpoints(const json::value& head) {
  upstream::EndpointManager::Saved saved;
  for (const json::value& each : items_at(head, {"endpoints"}))
    saved.endpoints[std::string(text_at(each, {"id"}))] = {
        choice_at<upstream::Endpoint::ProbeState>(each, "probe", probe_state_names),
        std::string(text_at(each, {"probe_cause"})),
        value_at(each, {"drained"}) == true,
        value_at(each, {"ejected"}) == true,
        Time(span_at(each, "ejected_until_us")),
        span_at(each, "ejection_us"),
        std::string(text_at(each, {"ejection_cause"}))};
  for (const json::value& name : items_at(head, {"drained_names"}))
    saved.drained_names.emplace(text_at(name, {}));
  return saved;
}

std::string upstream_head(const upstream::EndpointManager& manager) {
  const upstream::EndpointManager::Saved saved = manager.save();
  return handover_head("upstream", [&](JsonWriter& out) {
    out.member("name", manager.upstream()->name);
    write_breaker(out, manager.upstream()->breaker.status(net::now()));
    out.key("drained_names").values(saved.drained_names);
    out.key("endpoints").array([&] {
      for (const auto& entry : saved.endpoints)
        out.object([&] { write_health(out, entry.first, entry.second); });
    });
  });
}

void restore_limit(const ratelimit::Limit& limit, const json::value& head, std::string_view payload) {
  const std::shared_ptr<ratelimit::LocalStore> store = limit.local_store();
  if (!store || limit.identity != text_at(head, {"identity"}) || payload.size() < sizeof(std::int64_t))
    return;
  ratelimit::LocalStore::Words words(payload.size() / sizeof(std::int64_t));
  std::memcpy(words.data(), payload.data(), words.size() * sizeof(std::int64_t));
  text_at(head, {"type"}) == "usage"
      ? store->restore_part(words, limit.options.max_keys, ratelimit::limit_clock())
      : store->replay_journal(words, limit.options.max_keys);
}

}  // namespace

std::string socket_head(const server::Binding& binding) {
  return handover_head("socket", [&](JsonWriter& out) {
    out.member("address", binding.options->address.text());
    out.member("name", binding.options->name);
    out.member("admin", binding.is_admin);
    out.member("activated", binding.is_activated);
  });
}

server::Binding inherited_binding(const json::value& head, Descriptor socket) {
  if (!socket) throw std::runtime_error("a listening socket did not arrive; descriptors may have run out");
  const std::uint16_t port = net::local_port(socket.get());
  return {
      .socket = std::make_shared<Descriptor>(std::move(socket)),
      .port = port,
      .options = std::make_shared<server::ListenerOptions>(server::ListenerOptions{
          server::ListenAddress::parse(text_at(head, {"address"})), std::string(text_at(head, {"name"}))}),
      .is_admin = value_at(head, {"admin"}) == true,
      .is_activated = value_at(head, {"activated"}) == true};
}

std::vector<std::string> state_heads(const Gateway& gateway) {
  std::vector<std::string> heads;
  for (const upstream::EndpointManager* manager : gateway.endpoint_managers())
    heads.push_back(upstream_head(*manager));
  for (const auto& route : gateway.snapshot().routes) {
    if (!route->guards || !route->guards->breaker) continue;
    heads.push_back(handover_head("route", [&](JsonWriter& out) {
      out.member("name", route->options->name);
      write_breaker(out, route->guards->breaker->status(net::now()));
    }));
  }
  if (gateway.acme() == nullptr) return heads;
  for (const acme::Manager::Saved& saved : gateway.acme()->save())
    heads.push_back(handover_head("certificate", [&](JsonWriter& out) {
      out.member("name", saved.name);
      out.member("directory", saved.directory);
      out.member("pem", saved.pem);
    }));
  return heads;
}

std::string limit_head(std::string_view type, const ratelimit::Limit& limit) {
  return handover_head(type, [&](JsonWriter& out) {
    out.member("name", limit.options.name);
    out.member("identity", limit.identity);
  });
}

std::string payload_of(const ratelimit::LocalStore::Words& words) {
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(std::int64_t)};
}

void restore_state(const Gateway& gateway, const json::value& head, std::string_view payload) {
  const std::string_view type = text_at(head, {"type"});
  const std::string name(text_at(head, {"name"}));
  const Snapshot& snapshot = gateway.snapshot();
  if (type == "upstream") {
    upstream::EndpointManager* manager = gateway.endpoint_manager(name);
    if (manager == nullptr) return;
    manager->upstream()->breaker.restore(read_breaker(head));
    manager->restore(read_endpoints(head));
  } else if (type == "route") {
    const auto route =
        std::ranges::find_if(snapshot.routes, [&](const auto& each) { return each->options->name == name; });
    if (route != snapshot.routes.end() && (*route)->guards && (*route)->guards->breaker)
      (*route)->guards->breaker->restore(read_breaker(head));
  } else if (type == "certificate" && gateway.acme() != nullptr) {
    gateway.acme()->restore(
        {name, std::string(text_at(head, {"directory"})), std::string(text_at(head, {"pem"}))});
  } else if ((type == "usage" || type == "charges") && snapshot.limits.contains(name)) {
    restore_limit(*snapshot.limits.at(name), head, payload);
  }
}

}  // namespace tidegate::gateway
