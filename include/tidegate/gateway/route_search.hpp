#pragma once

#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/routing/request_search.hpp"

namespace tidegate::gateway {

using ListenerPair = std::pair<const server::ListenerOptions*, const server::ListenerOptions*>;

/// The listeners that clients reach under both configs, known by their addresses or else by their names. If
/// there is none, the two first ones stand for each other.
std::vector<ListenerPair> paired_listeners(const Options& before, const Options& after);
/// The same, for a search.
std::vector<routing::RequestSearch::Listener> common_listeners(const Options& before, const Options& after);

/// Notes each route that needs no credential, is not `public`, and takes requests from one that needs one.
void note_unguarded_routes(const Snapshot& snapshot, config::Reader& reader);

/// Warns of each route that can never match.
void warn_of_shadowed_routes(const Snapshot& snapshot, config::Reader& reader);

}  // namespace tidegate::gateway
