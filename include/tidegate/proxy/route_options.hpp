#pragma once

#include "tidegate/filters/entry.hpp"
#include "tidegate/filters/fallback.hpp"
#include "tidegate/proxy/error_reply.hpp"
#include "tidegate/proxy/services.hpp"
#include "tidegate/proxy/split.hpp"
#include "tidegate/routing/rewrite.hpp"
#include "tidegate/upstream/options.hpp"

namespace tidegate::proxy {

struct RouteOptions {
  void describe(config::Fields& fields);
  TextSet parameters() const;
  /// "upstream", "split", "services", "respond" or "redirect".
  std::string_view action() const;
  /// Those that the config defines, with their weights.
  config::Named<std::uint32_t> upstreams() const;

  std::string name;
  std::string description;
  int priority = 0;
  routing::Match match;
  std::shared_ptr<routing::Rewrite> rewrite;
  std::vector<filters::Entry> filters;
  std::vector<std::string> skip_filters;
  bool is_public = false;
  upstream::Overrides overrides;
  /// Null without a breaker or a bulkhead, since most routes have neither.
  std::shared_ptr<upstream::RouteGuardOptions> guards;
  std::shared_ptr<filters::FallbackOptions> fallback;
  std::string upstream;
  SplitOptions split;
  std::shared_ptr<ServicesOptions> services;
  std::shared_ptr<routing::FixedReply> respond;
  std::shared_ptr<routing::Redirect> redirect;
  std::vector<std::string> upgrades{"websocket"};
  ErrorReplies errors;
  bool logs = true;
  config::Place place;
  /// Routes with the same text share their breaker and bulkhead. If it is empty, the name stands for it.
  std::string guards_name;

 private:
  void check(config::Fields& fields) const;
};

}  // namespace tidegate::proxy
