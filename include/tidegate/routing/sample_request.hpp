#pragma once

#include <string>

#include "tidegate/config/fields.hpp"

namespace tidegate::routing {

/// A request that is taken through a config, and sent nowhere.
struct SampleRequest {
  /// As an entry of `tests` has it.
  void describe(config::Fields& fields);
  /// On one line, with what is not the default.
  std::string text() const;

  std::string url;
  std::string method = "GET";
  config::Named<std::string> headers;
  /// By default, the one that the URL points at, or else the first.
  std::string listener;
  std::string client = "127.0.0.1";
  /// A name in the client's certificate, which is taken to be verified.
  std::string certificate;
  std::string body;
};

}  // namespace tidegate::routing
