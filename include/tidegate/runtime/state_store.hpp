#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "tidegate/net/resolver.hpp"

namespace tidegate::runtime {

/// State that outlives a reload, found by name. Each load makes a new store, which takes what it still uses
/// from the last one and leaves that one as it was.
class StateStore {
 public:
  struct Item {
    std::shared_ptr<void> state;
    /// Set if the state has `start_background_task(Resolver&)`. That starts its background work on the
    /// calling worker, and gives an object whose destruction stops the work.
    std::function<std::shared_ptr<void>(net::Resolver&)> start_background_task;
  };

  explicit StateStore(std::map<std::string, Item> inherited = {}) : inherited_(std::move(inherited)) {}

  /// The name must tell types apart. The arguments are used only if the state is new.
  template <class T, class... Arguments>
  std::shared_ptr<T> keep(const std::string& name, Arguments&&... arguments) {
    Item& item = items_[name];
    if (const auto old = inherited_.find(name); !item.state && old != inherited_.end()) item = old->second;
    if (!item.state) {
      auto state = std::make_shared<T>(std::forward<Arguments>(arguments)...);
      if constexpr (requires(net::Resolver & resolver) { state->start_background_task(resolver); })
        item.start_background_task = [state](net::Resolver& resolver) {
          return state->start_background_task(resolver);
        };
      item.state = std::move(state);
    }
    return std::static_pointer_cast<T>(item.state);
  }

  /// For a copy that is to hold more than its original.
  void inherit(std::map<std::string, Item> inherited) { inherited_ = std::move(inherited); }
  /// Releases what was not kept.
  void seal() { inherited_.clear(); }
  const std::map<std::string, Item>& items() const { return items_; }

  /// Settings for state that is live, which wait until the config is put in force.
  std::vector<std::function<void()>> on_commit;

 private:
  std::map<std::string, Item> inherited_;
  std::map<std::string, Item> items_;
};

}  // namespace tidegate::runtime
