#include "tidegate/server/connection_handler.hpp"

#include <algorithm>

#include "tidegate/base/log.hpp"

namespace tidegate::server {

namespace {

// Connections that one listener may hold on one worker, beyond max_connections, to tell them why.
constexpr std::size_t max_being_refused = 16;

}  // namespace

std::size_t ConnectionBalancer::connections() const {
  std::size_t count = 0;
  for (const Member& member : members) count += member.connections->get();
  return count;
}

ConnectionHandler::ConnectionHandler(ConnectionBalancer& balancer, std::size_t position,
                                     telemetry::Sinks& sinks)
    : IdleConnectionOwner(net::IdleKind::client_connections),
      balancer_(balancer),
      position_(position),
      worker_state_(sinks) {
  balancer_.members[position_].handler = this;
}

ConnectionHandler::~ConnectionHandler() {
  balancer_.members[position_].handler = nullptr;
  close_connections();
}

void ConnectionHandler::close_connections() {
  for (auto& [id, listener] : listeners_) {
    for (const auto& server : listener.servers) server->close_all();
  }
}

void ConnectionHandler::drain(bool has_successor) {
  for (auto& [id, listener] : listeners_) listener.servers[Listener::serving]->has_successor = has_successor;
  retire_all_but({});
}

std::vector<http::Connection*> ConnectionHandler::connections() {
  std::vector<http::Connection*> all;
  for (auto& [id, listener] : listeners_) {
    for (const auto& server : listener.servers) {
      for (http::Connection& connection : server->connections) all.push_back(&connection);
    }
  }
  return all;
}

void ConnectionHandler::set_overloaded(bool is_overloaded) {
  refusal_ = is_overloaded ? http::Failure{http::Reason::overloaded, "server.max_memory is nearly reached"}
                           : http::Failure{};
  for (auto& [id, listener] : listeners_)
    static_cast<proxy::ProxyHandler&>(*listener.servers[Listener::serving]->handler).set_refusal(refusal_);
}

void ConnectionHandler::apply(std::shared_ptr<const proxy::RouteTable> table, const ServerOptions& options,
                              const std::vector<Binding>& bindings) {
  worker_state_.replace(std::move(table));
  drain_timeout_ = options.drain_timeout;
  retire_all_but(bindings);
  for (const Binding& binding : bindings) {
    if (binding.is_admin) continue;
    if (!listeners_.contains(binding.id)) open(binding);
    Listener& listener = listeners_[binding.id];
    listener.listener_config = std::make_shared<ListenerConfig>(
        ListenerConfig{binding.options, options.trusted_proxies, listener.servers[Listener::without_tls]});
    for (const auto& server : listener.servers) {
      server->settings = options.http;
      server->settings.allow_half_close = binding.options->allow_half_close;
      server->keeps_unsent = balancer_.counts_socket_buffers;
      server->enforce(binding.options->tls ? binding.options->tls->revocations : nullptr);
      static_cast<proxy::ProxyHandler&>(*server->handler).listener = binding.options->name;
    }
  }
}

void ConnectionHandler::open(const Binding& binding) {
  const std::array<http::Failure, 3> refusals = {
      {refusal_,
       {http::Reason::too_many_connections, "server.max_connections is reached"},
       {http::Reason::bad_request, std::string(plain_http_on_tls_port)}}};
  Listener& listener = listeners_[binding.id];
  for (std::size_t purpose = 0; purpose < refusals.size(); ++purpose) {
    auto server = std::make_shared<http::Server>();
    server->handler = std::make_shared<proxy::ProxyHandler>(worker_state_, refusals[purpose]);
    // A draining server closes a connection after one reply.
    server->draining = purpose != Listener::serving;
    if (purpose != Listener::overloaded) server->open = balancer_.members[position_].connections;
    listener.servers[purpose] = std::move(server);
  }
  listener.acceptor =
      std::make_unique<Acceptor>(binding.socket, net::ReservedFds::may_not_use,
                                 [this, id = binding.id](Descriptor socket, const net::Ip& peer) {
                                   accept(id, std::move(socket), peer);
                                 });
}

void ConnectionHandler::retire_all_but(const std::vector<Binding>& bindings) {
  for (auto& [id, listener] : listeners_) {
    if (!listener.acceptor || std::ranges::find(bindings, id, &Binding::id) != bindings.end()) continue;
    listener.close_at = net::now() + drain_timeout_;
    listener.acceptor->accept_waiting();
    listener.acceptor.reset();
    listener.servers[Listener::serving]->drain(listener.close_at);
    wake();
  }
}

void ConnectionHandler::run() {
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

std::size_t ConnectionHandler::close_idle(std::size_t most) {
  std::size_t closed = 0;
  for (auto& [id, listener] : listeners_)
    closed += listener.servers[Listener::serving]->close_idle(most - closed);
  return closed;
}

void ConnectionHandler::accept(std::uint64_t id, Descriptor socket, const net::Ip& peer) {
  const Listener& listener = listeners_.at(id);
  if (balancer_.connections() >= balancer_.max_connections.load(std::memory_order_relaxed)) {
    static log::Throttle throttle;
    if (throttle.allows(net::now()))
      log::warn("refusing connections: server.max_connections ({}) is reached",
                balancer_.max_connections.load());
    const auto& server = listener.servers[Listener::overloaded];
    if (server->open->get() < max_being_refused)
      open_connection(listener.listener_config, server, std::move(socket), peer);
    return;
  }
  // The kernel favours one worker, and a few long connections would all end up there. The margin of an eighth
  // spares short ones a handoff to another worker.
  const std::size_t count = balancer_.members.size();
  const std::size_t other = count == 1 ? position_ : (position_ + 1 + compared_with_++ % (count - 1)) % count;
  const std::size_t mine = balancer_.members[position_].connections->get();
  if (listener.close_at == never && mine - mine / 8 > balancer_.members[other].connections->get())
    return hand_to(other, id, std::make_shared<Descriptor>(std::move(socket)), peer, true);
  open_connection(listener.listener_config, listener.servers[Listener::serving], std::move(socket), peer);
}

void ConnectionHandler::hand_to(std::size_t member, std::uint64_t id, std::shared_ptr<Descriptor> socket,
                                const net::Ip& peer, bool may_return) {
  const ConnectionBalancer::Member& to = balancer_.members[member];
  to.connections->add();
  to.mailbox->post([&to, from = position_, id, socket = std::move(socket), peer, may_return] {
    if (to.handler == nullptr) return;
    if (const auto found = to.handler->listeners_.find(id); found != to.handler->listeners_.end()) {
      open_connection(found->second.listener_config, found->second.servers[Listener::serving],
                      std::move(*socket), peer);
    } else if (may_return) {
      // The reload that added the listener has not reached this worker yet.
      to.handler->hand_to(from, id, socket, peer, false);
    }
    to.connections->remove();
  });
}

}  // namespace tidegate::server
