#pragma once

#include <memory>
#include <string>

#include "tidegate/base/text.hpp"

namespace tidegate::discovery {

/// Finds what is in use by its name, and keeps nothing alive.
template <class T>
class SharedByName {
 public:
  /// Null if nobody uses one of that name.
  std::shared_ptr<T> find(std::string_view name) const {
    const auto found = items_.find(name);
    return found != items_.end() ? found->second.lock() : nullptr;
  }

  /// The arguments are used only if it is new.
  template <class... Arguments>
  std::shared_ptr<T> share(const std::string& name, Arguments&&... arguments) {
    if (std::shared_ptr<T> item = find(name)) return item;
    if (items_.size() >= 2 * size_after_sweep_) {
      std::erase_if(items_, [](const auto& entry) { return entry.second.expired(); });
      size_after_sweep_ = items_.size();
    }
    auto item = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    items_[name] = item;
    return item;
  }

  void for_each(const auto& visit) const {
    for (const auto& [name, weak] : items_) {
      if (const std::shared_ptr<T> item = weak.lock()) visit(name, *item);
    }
  }

 private:
  TextMap<std::weak_ptr<T>> items_;
  std::size_t size_after_sweep_ = 0;
};

}  // namespace tidegate::discovery
