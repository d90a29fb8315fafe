#pragma once

#include "tidegate/discovery/tracker.hpp"

namespace tidegate::discovery {

/// Follows the names in one catalog. It keeps its last answer until there is another.
class ServiceTracker final : public Tracker {
 public:
  /// `on_change` runs when `names` has changed, and on each try until there is an answer; but not in
  /// `follow`.
  ServiceTracker(Sources& sources, std::function<void()> on_change)
      : sources_(sources), on_change_(std::move(on_change)) {}

  void follow(const Catalog& catalog);
  const ServiceNames& names() const { return *names_; }
  SourceReport report() const;

 private:
  void update() override;
  /// Returns whether anything has changed.
  bool refresh();

  Sources& sources_;
  std::function<void()> on_change_;
  Catalog catalog_;
  std::unique_ptr<ServiceSource> source_;
  std::shared_ptr<SavedAnswer> saved_;
  std::shared_ptr<const ServiceNames> names_ = std::make_shared<ServiceNames>();
};

}  // namespace tidegate::discovery
