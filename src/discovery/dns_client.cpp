#include "dns_client.hpp"

// What replaces these calls is newer than Debian 12's c-ares.
#define CARES_NO_DEPRECATED
#include <algorithm>
#include <array>

#include <ares.h>
#include <arpa/nameser.h>
#include <poll.h>

namespace tidegate::discovery {
namespace {

/// For one lookup.
class Channel {
 public:
  explicit Channel(const DnsServers& servers) {
    [[maybe_unused]] static const int initialized = ares_library_init(ARES_LIB_INIT_ALL);
    ares_options options{};
    options.timeout = 1000;
    options.tries = 2;
    ares_channel made = nullptr;
    // The system's search list is for the system's servers. Others may refuse its names, which would end the
    // search.
    check(ares_init_options(&made, &options,
                            ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | (servers.empty() ? 0 : ARES_OPT_DOMAINS)));
    channel_.reset(made);
    std::string list;
    for (const DnsOptions::Server& server : servers) list += (list.empty() ? "" : ",") + server.text();
    if (!list.empty()) check(ares_set_servers_ports_csv(get(), list.c_str()));
  }

  ares_channel get() const { return channel_.get(); }

  /// Until no query is left.
  void run() const {
    for (timeval room{}; const timeval* left = ares_timeout(get(), nullptr, &room);) {
      std::array<ares_socket_t, ARES_GETSOCK_MAXNUM> sockets{};
      const auto wanted = static_cast<unsigned>(ares_getsock(get(), sockets.data(), sockets.size()));
      std::vector<pollfd> watched;
      for (std::size_t i = 0; i < sockets.size(); ++i) {
        const bool reads = (wanted >> i & 1) != 0;
        const bool writes = (wanted >> (i + sockets.size()) & 1) != 0;
        if (reads || writes)
          watched.push_back(
              {sockets[i], static_cast<short>((reads ? POLLIN : 0) | (writes ? POLLOUT : 0)), 0});
      }
      ::poll(watched.data(), watched.size(),
             static_cast<int>(left->tv_sec * 1000 + left->tv_usec / 1000 + 1));
      for (const pollfd& each : watched)
        ares_process_fd(get(), (each.revents & ~POLLOUT) != 0 ? each.fd : ARES_SOCKET_BAD,
                        (each.revents & POLLOUT) != 0 ? each.fd : ARES_SOCKET_BAD);
      ares_process_fd(get(), ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    }
  }

  /// That a name has no record is an answer.
  static void check(int status) {
    if (status == ARES_ECONNREFUSED) throw std::runtime_error("every name server is down, failed or refused");
    if (status != ARES_SUCCESS && status != ARES_ENOTFOUND && status != ARES_ENODATA)
      throw std::runtime_error(ares_strerror(status));
  }

 private:
  std::unique_ptr<ares_channeldata, decltype(&ares_destroy)> channel_{nullptr, ares_destroy};
};

template <class T>
struct Result {
  int status = ARES_ECANCELLED;
  T value;
};

void take_addresses(void* argument, int status, int /*timeouts*/, ares_addrinfo* found) {
  auto& result = *static_cast<Result<std::vector<std::string>>*>(argument);
  const std::unique_ptr<ares_addrinfo, decltype(&ares_freeaddrinfo)> owner(found, ares_freeaddrinfo);
  result.status = status;
  for (const ares_addrinfo_node* node = found != nullptr ? found->nodes : nullptr; node != nullptr;
       node = node->ai_next)
    result.value.push_back(net::Ip::of(*node->ai_addr).text());
}

void take_reply(void* argument, int status, int /*timeouts*/, unsigned char* reply, int size) {
  auto& result = *static_cast<Result<std::vector<unsigned char>>*>(argument);
  result.status = status;
  if (status == ARES_SUCCESS) result.value.assign(reply, reply + size);
}

}  // namespace

std::vector<std::string> look_up_addresses(const DnsServers& servers, const std::string& name) {
  Result<std::vector<std::string>> result;
  const Channel channel(servers);
  const ares_addrinfo_hints hints{.ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC};
  ares_getaddrinfo(channel.get(), name.c_str(), nullptr, &hints, take_addresses, &result);
  channel.run();
  Channel::check(result.status);
  return result.value;
}

Answer parse_srv_reply(std::span<const unsigned char> reply) {
  ares_srv_reply* records = nullptr;
  Channel::check(ares_parse_srv_reply(reply.data(), static_cast<int>(reply.size()), &records));
  const std::unique_ptr<void, decltype(&ares_free_data)> owner(records, ares_free_data);
  Answer answer;
  for (const ares_srv_reply* record = records; record != nullptr; record = record->next) {
    // The root as a target says that the service is not offered (RFC 2782).
    if (const std::string_view host = record->host; host.empty() || host == ".") {
      answer.warning = "the SRV record says that the service is not offered";
      continue;
    }
    answer.add([&] {
      Instance instance = Instance::at(record->host, record->port);
      instance.tier = record->priority;
      instance.weight = std::max<std::uint32_t>(record->weight, 1);
      return instance;
    });
  }
  return answer;
}

Answer look_up_srv(const DnsServers& servers, const std::string& name) {
  Result<std::vector<unsigned char>> result;
  const Channel channel(servers);
  ares_search(channel.get(), name.c_str(), ns_c_in, ns_t_srv, take_reply, &result);
  channel.run();
  Channel::check(result.status);
  return result.status == ARES_SUCCESS ? parse_srv_reply(result.value) : Answer{};
}

}  // namespace tidegate::discovery
