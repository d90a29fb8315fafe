#include "tidegate/redis/monitor.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "connection.hpp"

namespace tidegate::embedded {
extern const std::string_view heartbeat_lua;
}  // namespace tidegate::embedded

namespace tidegate::redis {
namespace {

constexpr Duration probe_interval = 250ms;
// While all is well, a failover that the old master survives is noticed this soon.
constexpr Duration search_interval = 1s;
constexpr Duration name_refresh = 5s;
constexpr Duration forget_after = 60s;
// A probe's timeout also covers the connection and the login.
constexpr int round_trips_per_probe = 4;

/// A value of the map that ends a node's entry in CLUSTER SLOTS since Redis 7, or empty text.
std::string metadata(const std::vector<Reply>& node, std::string_view key) {
  if (node.size() < 4) return {};
  const std::vector<Reply>& pairs = node[3].items;
  for (std::size_t i = 0; i + 1 < pairs.size(); i += 2) {
    if (pairs[i].text == key) return pairs[i + 1].text;
  }
  return {};
}

/// With no endpoint, a node is at the host that was asked. "?" is one that lacks the host name it should
/// give.
std::string host_of(const std::vector<Reply>& node, const Url& asked) {
  const std::string endpoint = node[0].text == "?" ? metadata(node, "ip") : node[0].text;
  return endpoint.empty() ? asked.place.host : endpoint;
}

/// A key that the node holds, and that every gateway arrives at.
std::string heartbeat_key(const Client& client, const Topology& topology, const Node& node) {
  for (int tag = 0;; ++tag) {
    std::string key = client.key(fmt::format("gateways:{{{}}}", tag));
    if (topology.node_for(key).get() == &node) return key;
  }
}

}  // namespace

Monitor::Monitor(std::shared_ptr<Client> client, net::Resolver& resolver)
    : client_(std::move(client)), resolver_(resolver) {
  timer_.set(net::now());
}

Monitor::~Monitor() = default;

void Monitor::run() {
  if (stage_ == Stage::idle && timer_.expired()) {
    timer_.clear();
    stage_ = Stage::finding;
    if (!client_->up() || client_->redirected_.exchange(false) || net::now() >= next_search_) find_servers();
  }
  if (stage_ == Stage::finding && replies_due_ == 0) probe_servers();
  if (stage_ == Stage::probing && replies_due_ == 0) schedule_next_round();
}

void Monitor::find_servers() {
  const Options& options = client_->options;
  next_search_ = net::now() + search_interval;
  awaits_name_ = false;
  if (options.url) {
    if (!adopt({options.url->place}, {})) fail_to_find(*options.url, "its name does not resolve");
    return;
  }
  // A cluster's own nodes can be asked too, in case the listed ones are gone.
  std::vector<Url> seeds(options.seeds().begin(), options.seeds().end());
  if (const auto known = client_->topology(); known && !options.sentinel) {
    for (const auto& node : known->nodes) seeds.push_back(node->url);
  }
  Url seed = seeds[seed_turn_ % seeds.size()];
  if (options.sentinel) seed.database = 0;
  Connection* connection = connection_to(options.sentinel ? seed : options.data_server(seed.place));
  if (connection == nullptr) return fail_to_find(seed, "its name does not resolve");
  const std::vector<std::string> command =
      options.sentinel
          ? std::vector<std::string>{"SENTINEL", "get-master-addr-by-name", options.sentinel->master}
          : std::vector<std::string>{"CLUSTER", "SLOTS"};
  ask(*connection, command, [this, seed](const Reply& reply) {
    if (reply.failed) return fail_to_find(seed, reply.text);
    if (reply.items.empty()) return fail_to_find(seed, "it knows of no master");
    client_->options.sentinel ? take_master(reply) : take_cluster(reply, seed);
  });
}

void Monitor::take_master(const Reply& address) {
  const net::HostPort place{address.items.front().text,
                            parse_number<std::uint16_t>(address.items.back().text).value_or(0)};
  if (!adopt({place}, {})) fail_to_find({.place = place}, "its name does not resolve");
}

void Monitor::take_cluster(const Reply& slots, const Url& seed) {
  std::vector<net::HostPort> places;
  std::vector<std::uint16_t> owners(slot_count);
  announced_names_.clear();
  for (const Reply& range : slots.items) {
    if (range.items.size() < 3 || range.items[2].items.size() < 2) continue;
    const std::vector<Reply>& master = range.items[2].items;
    const net::HostPort place{host_of(master, seed), static_cast<std::uint16_t>(master[1].number)};
    announced_names_[place.text()] = metadata(master, "hostname");
    const auto position = static_cast<std::size_t>(std::ranges::find(places, place) - places.begin());
    if (position == places.size()) places.push_back(place);
    for (auto slot = static_cast<std::size_t>(range.items[0].number);
         slot < slot_count && static_cast<std::int64_t>(slot) <= range.items[1].number; ++slot)
      owners[slot] = static_cast<std::uint16_t>(position);
  }
  if (places.empty() || !adopt(places, std::move(owners)))
    fail_to_find(seed, "a node's name does not resolve");
}

bool Monitor::adopt(const std::vector<net::HostPort>& places, std::vector<std::uint16_t> slots) {
  Topology topology{{}, std::move(slots)};
  for (const net::HostPort& place : places) {
    if (const Connection* connection = connection_to(client_->options.data_server(place)))
      topology.nodes.push_back(connection->node());
  }
  if (topology.nodes.size() < places.size()) return false;
  client_->publish(std::make_shared<Topology>(std::move(topology)));
  return true;
}

void Monitor::fail_to_find(const Url& seed, std::string_view cause) {
  if (awaits_name_) return;
  seed_failed_ = true;
  // One dead seed among several is no outage, and neither is any while the servers answer.
  if (seed_turn_ + 1 >= client_->options.seeds().size() && !client_->up())
    client_->report_outage(seed.place.text(), cause);
}

void Monitor::probe_servers() {
  stage_ = Stage::probing;
  gateways_seen_ = 0;
  const std::shared_ptr<const Topology> topology = client_->topology();
  if (!topology) return;
  for (std::size_t i = 0; i < topology->nodes.size(); ++i) {
    const std::shared_ptr<Node>& node = topology->nodes[i];
    const auto contact = connections_.find(node->url.text(false));
    if (contact == connections_.end() ||
        (!topology->slots.empty() && std::ranges::find(topology->slots, i) == topology->slots.end()))
      continue;
    contact->second.last_used = net::now();
    ask(*contact->second.connection,
        {"EVAL", std::string(embedded::heartbeat_lua), "1", heartbeat_key(*client_, *topology, *node),
         std::to_string(client_->gateway)},
        [this, node, sent = Clock::now()](const Reply& reply) {
          const bool counted = !reply.failed && reply.items.size() == 2;
          if (!counted && !client_->note_slot_error(reply)) return client_->mark_down(*node, reply.text);
          node->state = Node::State::up;
          if (!counted) return;
          if (gateways_seen_ == 0)
            client_->clock_offset_ =
                reply.items[1].number - to_micros((sent + (net::now() - sent) / 2).time_since_epoch());
          gateways_seen_ = std::max(gateways_seen_, reply.items[0].number);
        });
  }
}

void Monitor::schedule_next_round() {
  stage_ = Stage::idle;
  replaced_.clear();
  if (gateways_seen_ > 0) client_->membership_->gateways = gateways_seen_;
  client_->count_servers_down();
  if ((!client_->up() || std::exchange(seed_failed_, false)) && !awaits_name_) ++seed_turn_;
  if ((client_->up() || client_->outage_) && client_->starting_.exchange(false)) client_->started_.notify();
  std::erase_if(connections_,
                [](const auto& entry) { return net::now() - entry.second.last_used > forget_after; });
  timer_.set_after(client_->starting() ? 2ms : probe_interval);
}

Connection* Monitor::connection_to(const Url& server) {
  std::vector<net::Ip> addresses;
  if (const auto ip = net::Ip::from(server.place.host)) {
    addresses.push_back(*ip);
  } else {
    auto& watch = names_[server.place.host];
    if (!watch) watch = std::make_unique<net::NameWatch>(resolver_, server.place.host, name_refresh, [] {});
    awaits_name_ |= !watch->looked_up();
    addresses = watch->addresses();
    if (addresses.empty()) return nullptr;
  }
  ServerConnection& contact = connections_[server.text(false)];
  contact.last_used = net::now();
  const auto announced = announced_names_.find(server.place.text());
  const std::string name = announced != announced_names_.end() ? announced->second : "";
  auto address = addresses.begin();
  if (contact.connection) {
    const Node& node = *contact.connection->node();
    address = std::ranges::find(addresses, node.ip);
    // A server that is down may be at the name's next address.
    if (address != addresses.end() && node.state == Node::State::down) ++address;
    if (address == addresses.end()) address = addresses.begin();
    if (*address == node.ip && name == node.announced_name) return contact.connection.get();
  }
  replaced_.push_back(std::move(contact.connection));
  contact.connection =
      std::make_unique<Connection>(std::make_shared<Node>(server, *address, client_->options, name));
  return contact.connection.get();
}

void Monitor::ask(Connection& connection, const std::vector<std::string>& command, OnReply done) {
  ++replies_due_;
  connection.timeout = client_->timeout.load() * round_trips_per_probe;
  connection.send(command, [this, node = connection.node(), done = std::move(done)](const Reply& reply) {
    if (reply.failed && stage_ == Stage::finding) node->state = Node::State::down;
    done(reply);
    --replies_due_;
    wake();
  });
}

}  // namespace tidegate::redis
