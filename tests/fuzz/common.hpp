#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/http_client/client.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::test {

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

/// `Refusal` is what the real caller catches.
template <class Refusal>
void unless_refused(const auto& use) {
  try {
    use();
  } catch (const Refusal&) {
    return;
  }
}

net::Worker& worker();

/// Takes the lines up to an empty one. It drops those that the HTTP parsers would refuse.
http::Headers take_headers(std::string_view& input);

/// From a status line, headers and a body, which is all the rest.
http_client::Response reply_in(std::string_view input);

/// It reads no file and no variable that the text names.
gateway::Loaded load_text(const std::string& config);

}  // namespace tidegate::test
