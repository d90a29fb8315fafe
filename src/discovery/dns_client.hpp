#pragma once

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

}  // namespace tidegate::discovery
