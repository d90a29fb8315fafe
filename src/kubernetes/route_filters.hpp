#pragma once

#include "tidegate/filters/entry.hpp"

namespace tidegate::kubernetes {

// Filters that only the translation can put on a route.

/// Refuses that share of the requests.
filters::Entry make_refusal(http::Reason reason, std::string why, double percent = 100);
/// Sends a client that came without TLS to the same URL at that port.
filters::Entry make_https_redirect(int port);

}  // namespace tidegate::kubernetes
