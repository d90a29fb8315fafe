#pragma once

#include <string>
#include <vector>

#include "tidegate/filters/filter.hpp"
#include "tidegate/routing/match.hpp"
#include "tidegate/upstream/service_directory.hpp"

namespace tidegate::proxy {

/// A route's `services`.
struct ServicesOptions {
  void describe(config::Fields& fields);
  bool allows(const std::string& service) const;

  discovery::Catalog catalog;
  /// Patterns, in lower case.
  std::vector<std::string> only;
  std::vector<std::string> except;
  bool strips = true;
};

/// Sends a request to the service that the first segment after the route's prefix names.
class ServiceRoute {
 public:
  /// `pattern` is each service's client, but for the upstream. The options and the match outlive it.
  ServiceRoute(const ServicesOptions& options, const routing::Match& match,
               std::shared_ptr<const upstream::ServiceDirectory> directory, upstream::UpstreamClient pattern)
      : options_(options), match_(match), directory_(std::move(directory)), pattern_(std::move(pattern)) {}

  /// The route's innermost, which waits for the catalog's first answer.
  std::shared_ptr<filters::Filter> make_layer() const;
  /// Takes the prefix and the name off the path, if it is to.
  void strip(http::Exchange& exchange) const;
  /// Null if it has refused the request instead. A config that is not being served takes the registry to have
  /// every service.
  const upstream::UpstreamClient* choose(http::Exchange& exchange) const;

  const upstream::ServiceDirectory& directory() const { return *directory_; }

 private:
  /// The start of the path as routes see it, up to the end of the name, and the name.
  std::pair<std::string_view, std::string_view> locate_name(std::string_view path) const;

  const ServicesOptions& options_;
  const routing::Match& match_;
  std::shared_ptr<const upstream::ServiceDirectory> directory_;
  upstream::UpstreamClient pattern_;
};

}  // namespace tidegate::proxy
