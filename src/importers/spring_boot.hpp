#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "documents.hpp"
#include "model.hpp"

namespace tidegate::importers {

/// What Spring Cloud Gateway and Zuul share: the application around them.
class SpringBoot {
 public:
  /// Gives the model its listener, and closes it if Spring Security may guard the application.
  SpringBoot(std::span<const Document> documents, const Request& request, Model& model);

  const Value& operator[](std::string_view path) const { return (*root_)[path]; }
  /// Ribbon's settings for a service.
  Layers ribbon_of(const std::string& service) const {
    return {{&root_->member(service)["ribbon"], &(*this)["ribbon"]}};
  }

  /// The upstream of a service's id, with its `endpoints` or `discover`.
  Definition upstream_of(const std::string& service, bool is_secure, Origin at);
  /// Whether the files say that there is a registry.
  bool names_registry() const { return !named_registry().empty(); }
  /// The action of a route for every service but `except`. Throws Unsupported.
  Yaml services_action(const std::vector<std::string>& except, bool strips, Origin at);
  /// Gives the model its `redis` block.
  void use_redis(Origin at);
  /// Reports it if the model has none, since they are then somewhere else.
  void expect_routes();

 private:
  void add_listener();
  void note_what_is_elsewhere();
  /// A key such as "eureka", or empty text.
  std::string_view named_registry() const;
  /// Adds it to the model's `discovery`, and gives its key.
  std::string_view use_registry(Origin at);
  Yaml listed_endpoints_of(const std::string& service, bool is_secure) const;

  Model& model_;
  std::unique_ptr<Value> root_;
  std::optional<std::string_view> registry_;
};

}  // namespace tidegate::importers
