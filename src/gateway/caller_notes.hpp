#pragma once

#include <map>

#include "tidegate/auth/consumers.hpp"
#include "tidegate/filters/chain.hpp"

namespace tidegate::gateway {

/// Holds what filters expect of callers against where the callers of their routes come from.
class CallerNotes {
 public:
  void add_route(const filters::Chain& chain);
  /// The routes' filters must still exist.
  void report(const config::Named<auth::ConsumerOptions>& listed, const auth::Consumers& consumers,
              config::Reader& reader) const;

 private:
  struct User {
    config::Place place;
    /// Of all the auth filters that run before it, on any route.
    filters::CallerOrigins origins;
  };

  std::map<const filters::Filter*, User> users_;
};

}  // namespace tidegate::gateway
