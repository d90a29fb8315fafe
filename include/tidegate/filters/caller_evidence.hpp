#pragma once

#include <span>
#include <string_view>

#include "tidegate/cache/selector.hpp"
#include "tidegate/http/exchange.hpp"
#include "tidegate/http/key.hpp"

namespace tidegate::filters {

// What tells one caller's requests from another's, for a cache.

/// For an auth filter that has admitted the request. An empty credential is one that it cannot name.
void note_credential(http::Exchange& exchange, std::string_view credential, std::string_view query_parameter);

/// Before any filter, so that what they add can be told from what the client sent.
void note_arrival_headers(http::Exchange& exchange);

/// `later_sources` are what later filters will tell the upstream.
cache::Caller caller_for_cache(http::Exchange& exchange, std::span<const http::Attribute> later_sources);

}  // namespace tidegate::filters
