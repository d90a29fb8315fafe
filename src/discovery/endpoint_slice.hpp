#pragma once

#include <map>
#include <span>

#include <boost/json/value.hpp>

#include "tidegate/discovery/source.hpp"

namespace tidegate::discovery {

/// What matters of an EndpointSlice.
struct EndpointSlice {
  struct Endpoint {
    std::string address;
    std::string zone;
    bool ready;
    bool serving;
    bool terminating;
  };

  explicit EndpointSlice(const boost::json::value& object);

  std::string service;
  bool is_ipv6;
  bool has_names;
  bool is_malformed = false;
  /// The TCP ones, by name.
  std::map<std::string, std::optional<std::int64_t>> ports;
  std::vector<Endpoint> endpoints;
};

/// By their keys.
using EndpointSlices = std::map<std::string, EndpointSlice>;

/// The names of a Service's TCP ports, by their numbers as text.
using ServicePorts = std::map<std::string, std::string>;
ServicePorts ports_of_service(const boost::json::value& object);

/// The endpoints of one Service's slices at the port of this name, or at the only one.
Answer instances_in(const EndpointSlices& slices, const std::optional<std::string>& port_name,
                    bool takes_names = true);

}  // namespace tidegate::discovery
