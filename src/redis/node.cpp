#include "tidegate/redis/node.hpp"

#include <boost/crc.hpp>

namespace tidegate::redis {

Node::Node(Url server, const net::Ip& at_ip, const Options& options, std::string announced)
    : url(std::move(server)), ip(at_ip), announced_name(std::move(announced)) {
  if (!url.tls && !options.tls) return;
  // Clusters and sentinels announce nodes by address, while certificates tend to hold names.
  std::vector<std::string> other_names{url.place.host};
  for (const Url& seed : options.seeds()) {
    if (!net::Ip::from(seed.place.host)) other_names.push_back(seed.place.host);
  }
  const bool is_seed =
      std::ranges::any_of(options.seeds(), [&](const Url& seed) { return seed.place == url.place; });
  if (is_seed) other_names.resize(1);
  tls = std::make_shared<net::TlsClient>(options.tls.value_or(net::TlsClientOptions{}),
                                         announced_name.empty() ? url.place.host : announced_name,
                                         std::move(other_names));
}

std::size_t slot_of(std::string_view key) {
  const std::size_t open = key.find('{');
  const std::size_t close = key.find('}', open);
  if (close != std::string_view::npos && close > open + 1) key = key.substr(open + 1, close - open - 1);
  boost::crc_xmodem_t crc;
  crc.process_bytes(key.data(), key.size());
  return crc.checksum() % slot_count;
}

}  // namespace tidegate::redis
