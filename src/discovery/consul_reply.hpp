#pragma once

#include <string_view>

#include "tidegate/discovery/source.hpp"
#include "tidegate/http_client/client.hpp"

namespace tidegate::discovery {

/// What Consul says of one service's health, or of its catalog.
struct ConsulReply {
  enum class Kind { health, catalog };

  struct Entry {
    /// Absent if it is malformed.
    std::optional<Instance> instance;
    std::string fault;
    std::vector<std::string> tags;
  };

  /// Throws std::runtime_error.
  ConsulReply(Kind kind, const http_client::Response& response);
  /// The instances that have all these tags.
  Answer with_tags(const std::vector<std::string>& tags) const;

  std::uint64_t index = 0;
  std::vector<Entry> entries;
  ServiceNames names;
};

}  // namespace tidegate::discovery
