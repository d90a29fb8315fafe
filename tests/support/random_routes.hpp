#pragma once

#include <random>
#include <string>
#include <vector>

#include "tidegate/routing/sample_request.hpp"

namespace tidegate::test {

/// Makes routes and requests from so few words that they often meet.
class RandomRoutes {
 public:
  /// The `listeners` key that its routes may refer to.
  static constexpr std::string_view listeners =
      "listeners: [{name: one, address: '127.0.0.1:8001'}, {name: two, address: '127.0.0.1:8002'}]\n";

  explicit RandomRoutes(std::uint32_t seed) : random_(seed) {}

  bool one_in(unsigned count) { return random_() % count == 0; }
  std::size_t below(std::size_t bound) { return random_() % bound; }
  std::string any_of(const std::vector<std::string>& choices) { return choices[below(choices.size())]; }

  std::string host_pattern();
  std::string prefix();
  /// A route's `priority` and `match`, in flow style.
  std::string match();
  routing::SampleRequest request();

 private:
  std::string path(const std::vector<std::string>& segments, std::size_t most);
  std::string regex();

  std::mt19937 random_;
};

}  // namespace tidegate::test
