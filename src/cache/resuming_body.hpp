#pragma once

#include <memory>

#include "tidegate/http/exchange.hpp"

namespace tidegate::cache {

/// For a shared body of unknown length. If that outgrows the cache while this reader lags, the others go on
/// without it. It then makes a call of its own, and goes on from its place if that reply begins alike.
http::BodyPtr make_resuming(http::BodyPtr shared, http::Exchange& exchange,
                            std::shared_ptr<http::Handler> rest);

}  // namespace tidegate::cache
