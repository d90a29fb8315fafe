#pragma once

#include <string>

#include "tidegate/http_client/client.hpp"

namespace tidegate::cli {

/// Sends a request to a running gateway: at `admin_url` if that is given, else through the control socket or
/// the admin listener of `config`. Throws std::runtime_error if there is no reply, and config::Invalid for a
/// bad URL.
http_client::Response ask_gateway(const std::string& config, const std::string& admin_url,
                                  std::string_view method, std::string_view path);

}  // namespace tidegate::cli
