#pragma once

#include "tidegate/base/json_writer.hpp"
#include "tidegate/http/exchange.hpp"

namespace tidegate::admin {

inline void reply_json(http::Exchange& exchange, int status, std::string_view json) {
  exchange.reply_borrowed(status, exchange.request.headers.text.join({json, "\n"}), "application/json");
}

inline void reply_error(http::Exchange& exchange, int status, std::string_view message) {
  reply_json(exchange, status,
             json_object([&](JsonWriter& json) { json.key("errors").values(std::array{message}); }));
}

}  // namespace tidegate::admin
