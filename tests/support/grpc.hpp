#pragma once

#include <string>

#include "support/frames.hpp"

namespace tidegate::test {

inline Request grpc_request(const std::string& method = "/shop.Orders/Get") {
  return {.method = "POST",
          .target = method,
          .headers = {{"content-type", "application/grpc"}, {"te", "trailers"}}};
}

inline std::string grpc_message(const std::string& bytes) {
  return '\0' + big_endian(bytes.size()) + bytes;
}

}  // namespace tidegate::test
