#pragma once

#include <map>

#include "tidegate/discovery/tracker.hpp"
#include "tidegate/net/name_watch.hpp"

namespace tidegate::discovery {

/// Follows one upstream's source, and resolves the names that it gives. It keeps its last answer until there
/// is another, also when the source is replaced.
class EndpointTracker final : public Tracker {
 public:
  /// `on_change` runs when `endpoints` or `is_waiting` has changed, other than in `follow`.
  EndpointTracker(Sources& sources, std::string upstream, std::function<void()> on_change)
      : sources_(sources), upstream_(std::move(upstream)), on_change_(std::move(on_change)) {}

  /// Follows the target if there is one, or else the list.
  void follow(const std::optional<Target>& target, const std::vector<EndpointOptions>& list,
              Duration dns_refresh);

  /// One for each address of a name. An address may be repeated, and then the first counts.
  const std::shared_ptr<const Instances>& endpoints() const { return endpoints_; }
  /// Whether a first answer, of the source or for a name, may come at any moment.
  bool is_waiting() const { return is_waiting_; }
  /// For a client's refusal.
  std::string_view why_empty() const;
  /// Nothing for a list.
  std::optional<SourceReport> report() const;
  const std::map<std::string, std::unique_ptr<net::NameWatch>>& names() const { return names_; }

 private:
  void update() override;
  /// Returns whether anything has changed.
  bool refresh();
  void take(Answer answer);
  void follow_names();
  /// Returns whether the endpoints have changed.
  bool resolve();

  Sources& sources_;
  std::string upstream_;
  std::function<void()> on_change_;
  std::optional<Target> target_;
  Duration dns_refresh_{};
  std::unique_ptr<EndpointSource> source_;
  std::shared_ptr<SavedAnswer> saved_;
  Answer answer_;
  /// Why the source's latest answer is not used, or empty text.
  std::string rejection_;
  Time rejected_at_;
  std::map<std::string, std::unique_ptr<net::NameWatch>> names_;
  std::shared_ptr<const Instances> endpoints_ = std::make_shared<Instances>();
  bool is_waiting_ = false;
};

}  // namespace tidegate::discovery
