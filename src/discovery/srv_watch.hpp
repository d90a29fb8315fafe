#pragma once

#include "dns_client.hpp"
#include "tidegate/discovery/query.hpp"
#include "tidegate/net/task_handle.hpp"

namespace tidegate::discovery {

/// Keeps a name's SRV records fresh. An answer of none is tentative until it has lasted three refreshes.
class SrvWatch {
 public:
  SrvWatch(QueryContext& context, net::BlockingPool& threads, DnsServers servers, const std::string& name,
           Duration refresh);

  Query query;
  std::optional<Answer> last;

 private:
  Task<> follow(net::BlockingPool& threads, Duration refresh);

  DnsServers servers_;
  std::string name_;
  net::TaskHandle task_;
};

}  // namespace tidegate::discovery
