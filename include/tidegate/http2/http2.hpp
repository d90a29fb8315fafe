#pragma once

#include <memory>
#include <string_view>

#include "tidegate/http/pool.hpp"
#include "tidegate/http/server.hpp"

namespace tidegate::http2 {

/// What a client with prior knowledge starts with.
inline constexpr std::string_view preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

/// Serves HTTP/2 on a client's connection, whose preface is still unread.
void serve(http::Connection::Parts parts);

std::unique_ptr<http::Pool> make_pool(http::Destination destination);

/// Frees the blocks that this thread keeps for nghttp2.
void release_spare();

}  // namespace tidegate::http2
