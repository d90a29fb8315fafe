#pragma once

#include <map>

#include "tidegate/net/name_watch.hpp"
#include "tidegate/redis/client.hpp"

namespace tidegate::redis {

class Connection;

/// Finds the servers, probes them and counts the gateways, off the request path.
class Monitor final : net::Job {
 public:
  Monitor(std::shared_ptr<Client> client, net::Resolver& resolver);
  ~Monitor() override;

 private:
  enum class Stage { idle, finding, probing };

  void run() override;
  void find_servers();
  void take_cluster(const Reply& slots, const Url& seed);
  void take_master(const Reply& address);
  /// Returns false if a server's name has no address.
  bool adopt(const std::vector<net::HostPort>& places, std::vector<std::uint16_t> slots);
  void fail_to_find(const Url& seed, std::string_view cause);
  void probe_servers();
  void schedule_next_round();

  /// Null while the server's name has no address.
  Connection* connection_to(const Url& server);
  void ask(Connection& connection, const std::vector<std::string>& command, OnReply done);

  std::shared_ptr<Client> client_;
  net::Resolver& resolver_;
  std::map<std::string, std::unique_ptr<net::NameWatch>> names_;
  /// Of a cluster's nodes, by host:port.
  std::map<std::string, std::string> announced_names_;

  struct ServerConnection {
    std::unique_ptr<Connection> connection;
    Time last_used;
  };
  std::map<std::string, ServerConnection> connections_;
  Stage stage_ = Stage::idle;
  std::size_t replies_due_ = 0;
  /// Connections that were replaced, perhaps from inside their own callback.
  std::vector<std::unique_ptr<Connection>> replaced_;
  /// It moves on while a server is down, since a seed that answers may still be wrong.
  std::size_t seed_turn_ = 0;
  Time next_search_{};
  bool awaits_name_ = false;
  bool seed_failed_ = false;
  std::int64_t gateways_seen_ = 0;
  net::Timer timer_{*this};
};

}  // namespace tidegate::redis
