#pragma once

#include <functional>
#include <string>

#include "tidegate/filters/filter.hpp"

namespace tidegate::test {

/// What a filter does at each step. Without `on_request`, its verdict is `wait` or `wrap` if it has that
/// step.
struct FilterScript {
  std::function<filters::Verdict(http::Exchange&)> on_request{};
  std::function<Task<filters::Verdict>(http::Exchange&)> on_request_async{};
  std::function<Task<>(http::Exchange&, filters::Next)> handle{};
  std::function<void(http::Exchange&)> on_skipped{};
  std::function<void(http::Exchange&)> on_response{};
};

/// An entry for a `filters` list, of the type "scripted". The script lasts as long as the process.
std::string scripted(FilterScript script);
inline std::string wrapping(std::function<Task<>(http::Exchange&, filters::Next)> handle) {
  return scripted({.handle = std::move(handle)});
}

/// An entry of the manual's example of a wrapping filter.
std::string replace_text(std::string_view keys);

}  // namespace tidegate::test
