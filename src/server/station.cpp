#include "tidegate/server/station.hpp"

#include <algorithm>

#include "tidegate/base/log.hpp"

namespace tidegate::server {

namespace {

// Connections that one listener may hold on one worker, beyond max_connections, to tell them why.
constexpr std::size_t max_being_refused = 16;

}  // namespace

std::size_t Crew::connections() const {
  std::size_t count = 0;
  for (const Member& member : members) count += member.connections->load(std::memory_order_relaxed);
  return count;
}

Station::Station(Crew& crew, std::size_t position, LineWriter& access_writer)
    : IdleHolder(net::Idle::client_connections), crew_(crew), position_(position), desk_(access_writer) {
  crew_.members[position_].station = this;
}

Station::~Station() {
  crew_.members[position_].station = nullptr;
  for (auto& [id, listener] : listeners_) {
    for (const auto& server : listener.servers) server->close_all();
  }
  flush_log();
}

void Station::apply(std::shared_ptr<const proxy::RouteTable> table, const ServerOptions& options,
                    const std::vector<Binding>& bindings) {
  flush_log();
  desk_.replace(std::move(table));
  drain_timeout_ = options.drain_timeout;
  retire_all_but(bindings);
  for (const Binding& binding : bindings) {
    if (binding.is_admin) continue;
    if (!listeners_.contains(binding.id)) open(binding);
    Listener& listener = listeners_[binding.id];
    listener.entrance = std::make_shared<Entrance>(
        Entrance{binding.options, options.trusted_proxies, listener.servers[Listener::without_tls]});
    for (const auto& server : listener.servers) {
      server->settings = options.http;
      server->settings.allow_half_close = binding.options->allow_half_close;
      static_cast<proxy::Front&>(*server->handler).listener = binding.options->name;
    }
  }
}

void Station::open(const Binding& binding) {
  const std::array<http::Failure, 3> refusals = {
      {{},
       {http::Reason::too_many_connections, "server.max_connections is reached"},
       {http::Reason::bad_request, "plain HTTP was sent to a TLS port; use https://"}}};
  Listener& listener = listeners_[binding.id];
  for (std::size_t purpose = 0; purpose < refusals.size(); ++purpose) {
    auto server = std::make_shared<http::Server>();
    server->handler = std::make_shared<proxy::Front>(desk_, refusals[purpose]);
    // A draining server closes a connection after one reply.
    server->draining = purpose != Listener::serving;
    if (purpose != Listener::overloaded) server->open = crew_.members[position_].connections;
    listener.servers[purpose] = std::move(server);
  }
  listener.acceptor =
      std::make_unique<Acceptor>(binding.socket, net::Reserve::keep_out,
                                 [this, id = binding.id](Descriptor socket, const net::Ip& peer) {
                                   accept(id, std::move(socket), peer);
                                 });
}

void Station::retire_all_but(const std::vector<Binding>& bindings) {
  for (auto& [id, listener] : listeners_) {
    if (!listener.acceptor || std::ranges::find(bindings, id, &Binding::id) != bindings.end()) continue;
    listener.close_at = net::now() + drain_timeout_;
    listener.acceptor->accept_waiting();
    listener.acceptor.reset();
    listener.servers[Listener::serving]->drain();
    wake();
  }
}

void Station::run() {
  Time next = never;
  for (auto entry = listeners_.begin(); entry != listeners_.end();) {
    if (entry->second.close_at > net::now()) {
      next = std::min(next, (entry++)->second.close_at);
      continue;
    }
    for (const auto& server : entry->second.servers) server->close_all();
    entry = listeners_.erase(entry);
  }
  timer_.set(next);
}

std::size_t Station::close_idle(std::size_t most) {
  std::size_t closed = 0;
  for (auto& [id, listener] : listeners_)
    closed += listener.servers[Listener::serving]->close_idle(most - closed);
  return closed;
}

void Station::accept(std::uint64_t id, Descriptor socket, const net::Ip& peer) {
  const Listener& listener = listeners_.at(id);
  if (crew_.connections() >= crew_.max_connections.load(std::memory_order_relaxed)) {
    static log::Throttle throttle;
    if (throttle.allows(net::now()))
      log::warn("refusing connections: server.max_connections ({}) is reached", crew_.max_connections.load());
    const auto& server = listener.servers[Listener::overloaded];
    if (*server->open < max_being_refused)
      open_connection(listener.entrance, server, std::move(socket), peer);
    return;
  }
  // The kernel favours one worker, and a few long connections would all end up there. The eighth spares short
  // ones a crossing.
  const std::size_t count = crew_.members.size();
  const std::size_t other = count == 1 ? position_ : (position_ + 1 + compared_with_++ % (count - 1)) % count;
  const std::size_t mine = *crew_.members[position_].connections;
  if (listener.close_at == never && mine - mine / 8 > *crew_.members[other].connections)
    return hand_to(other, id, std::make_shared<Descriptor>(std::move(socket)), peer, true);
  open_connection(listener.entrance, listener.servers[Listener::serving], std::move(socket), peer);
}

void Station::hand_to(std::size_t member, std::uint64_t id, std::shared_ptr<Descriptor> socket,
                      const net::Ip& peer, bool may_return) {
  const Crew::Member& to = crew_.members[member];
  ++*to.connections;
  to.mailbox->post([&to, from = position_, id, socket = std::move(socket), peer, may_return] {
    if (to.station == nullptr) return;
    if (const auto found = to.station->listeners_.find(id); found != to.station->listeners_.end()) {
      open_connection(found->second.entrance, found->second.servers[Listener::serving], std::move(*socket),
                      peer);
    } else if (may_return) {
      // The reload that added the listener has not reached this worker yet.
      to.station->hand_to(from, id, socket, peer, false);
    }
    --*to.connections;
  });
}

}  // namespace tidegate::server
