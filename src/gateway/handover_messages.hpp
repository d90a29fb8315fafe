#pragma once

#include <boost/json/value.hpp>

#include "tidegate/base/json_writer.hpp"
#include "tidegate/gateway/gateway.hpp"

// The format of an upgrade. Each message's head is a JSON object with a `type`. They come in this order:
//
//   old: `offer`, with the version; a `socket` for each listener; `control`; `start`
//   new: `prepared`, once it could serve
//   old: `upstream`, `route`, `certificate` and `usage`, any number of each; `serve`
//   new: `serving`
//   old: `charges`, until it exits
//
// The new process may say `failed` in place of either of its answers. Members and types of state that a
// process does not know are ignored, so the version changes only for what an older release would misread.
// Each release reads all earlier versions. Times are on the monotonic clock, which the processes share.

namespace tidegate::gateway {

inline constexpr int handover_version = 1;

template <class Members>
std::string handover_head(std::string_view type, const Members& members) {
  return json_object([&](JsonWriter& json) {
    json.member("type", type);
    members(json);
  });
}

inline std::string handover_head(std::string_view type) {
  return handover_head(type, [](JsonWriter& /*json*/) {});
}

std::string socket_head(const server::Binding& binding);
/// Throws std::runtime_error.
server::Binding inherited_binding(const boost::json::value& head, Descriptor socket);

/// For the breakers, the endpoints and the certificates.
std::vector<std::string> state_heads(const Gateway& gateway);
/// `type` is `usage` or `charges`.
std::string limit_head(std::string_view type, const ratelimit::Limit& limit);
std::string payload_of(const ratelimit::LocalStore::Words& words);

/// Applies any of those, if the config still has what it is about. Throws std::runtime_error.
void restore_state(const Gateway& gateway, const boost::json::value& head, std::string_view payload);

}  // namespace tidegate::gateway
