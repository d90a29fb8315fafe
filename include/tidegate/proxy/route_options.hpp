#pragma once

#include "tidegate/filters/entry.hpp"
#include "tidegate/filters/fallback.hpp"
#include "tidegate/routing/rewrite.hpp"
#include "tidegate/upstream/options.hpp"

namespace tidegate::proxy {

struct RouteOptions {
  void describe(config::Fields& fields);
  /// "upstream", "split", "respond" or "redirect".
  std::string_view action() const;
  /// With their weights.
  config::Named<std::uint32_t> upstreams() const;

  std::string name;
  routing::Match match;
  std::optional<routing::Rewrite> rewrite;
  std::vector<filters::Entry> filters;
  std::vector<std::string> skip_filters;
  upstream::Overrides overrides;
  std::optional<filters::FallbackOptions> fallback;
  std::string upstream;
  config::Named<std::uint32_t> split;
  std::optional<routing::FixedReply> respond;
  std::optional<routing::Redirect> redirect;
  config::Place place;

 private:
  void check(config::Fields& fields) const;
};

}  // namespace tidegate::proxy
