#pragma once

#include "tidegate/http/exchange.hpp"

namespace tidegate::filters {

/// Decodes base64, which may be padded anywhere. Other text stops the exchange with a 400.
http::BodyPtr decode_grpc_web_text(http::BodyPtr body, http::Exchange& exchange);

/// Puts a gRPC reply's trailers into its body, as a last frame; and the whole into base64, for `as_text`.
http::BodyPtr encode_grpc_web(http::BodyPtr body, bool as_text);

}  // namespace tidegate::filters
