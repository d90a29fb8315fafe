#pragma once

#include <span>
#include <string>
#include <vector>

#include "tidegate/discovery/options.hpp"
#include "tidegate/discovery/source.hpp"

namespace tidegate::discovery {

// Queries through c-ares. They block, and throw std::runtime_error if no server answers.

using DnsServers = std::vector<DnsOptions::Server>;

/// As text; none if the name has no record.
std::vector<std::string> look_up_addresses(const DnsServers& servers, const std::string& name);
/// Without servers, it asks the system's.
Answer look_up_srv(const DnsServers& servers, const std::string& name);
/// From a whole DNS message. Throws std::runtime_error if it is malformed.
Answer parse_srv_reply(std::span<const unsigned char> reply);

}  // namespace tidegate::discovery
