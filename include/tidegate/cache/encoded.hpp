#pragma once

#include <functional>

#include "tidegate/compression/encoding.hpp"
#include "tidegate/http/message.hpp"

namespace tidegate::cache {

/// If the response's body is a stored one of known length, replaces it by that body's form in the encoding.
/// `compress` makes that, for the first request that wants it. Returns false if it has changed nothing.
bool use_encoded(http::Response& response, compression::Encoding encoding,
                 const std::function<http::BodyPtr(http::BodyPtr)>& compress);

}  // namespace tidegate::cache
