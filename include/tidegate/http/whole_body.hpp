#pragma once

#include <optional>
#include <string>

#include "tidegate/http/exchange.hpp"

namespace tidegate::http {

/// These wait for the whole body, and leave a copy of it in the message, with its trailers. They give nothing
/// if they have refused the exchange instead: the body was over `max_size`, was cut off, or hit the idle
/// timeout.
Task<std::optional<std::string>> read_request_body(Exchange& exchange, std::size_t max_size);
Task<std::optional<std::string>> read_response_body(Exchange& exchange, std::size_t max_size);

/// These replace the body and its length. The trailers of a body that was read whole stay.
void set_request_body(Exchange& exchange, std::string text);
void set_response_body(Exchange& exchange, std::string text);

}  // namespace tidegate::http
