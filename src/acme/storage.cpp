#include "storage.hpp"

namespace tidegate::acme {

Task<std::shared_ptr<Lock>> Storage::try_lock(std::string name) {
  std::erase_if(locks_, [](const auto& entry) { return entry.second.expired(); });
  auto lock = std::make_shared<Lock>();
  if (!locks_.emplace(name, lock).second) co_return nullptr;
  try {
    const bool is_held = co_await acquire(std::move(name), lock);
    if (!is_held) lock.reset();
  } catch (const StorageError& error) {
    lock->fault = error.what();
  }
  co_return lock;
}

std::map<std::string, std::shared_ptr<Lock>> Storage::locks() const {
  std::map<std::string, std::shared_ptr<Lock>> held;
  for (const auto& [name, lock] : locks_) {
    if (!lock.expired()) held.emplace(name, lock.lock());
  }
  return held;
}

}  // namespace tidegate::acme
