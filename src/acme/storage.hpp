#pragma once

#include <functional>
#include <map>

#include "tidegate/acme/conversation.hpp"
#include "tidegate/base/descriptor.hpp"
#include "tidegate/net/task.hpp"

namespace tidegate::redis {
class Client;
}

namespace tidegate::acme {

class StorageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The right to work on one name, or on the account. It ends with its last owner.
struct Lock {
  /// Why other gateways are not kept out. Empty if they are.
  std::string fault;
  std::optional<Challenge> challenge;
  /// For a folder's.
  Descriptor file;
};

/// Where one authority's records are kept. It lives on the gateway's worker.
class Storage {
 public:
  /// What the other gateways have locked, with the challenges that they have open.
  using OtherLocks = std::map<std::string, std::optional<Challenge>>;

  virtual ~Storage() = default;

  // These two throw StorageError.
  /// Empty text if there is none.
  virtual Task<std::string> read(std::string record) = 0;
  virtual Task<> write(std::string record, std::string text) = 0;
  /// For messages.
  virtual std::string place_of(std::string_view record) const = 0;

  /// Null if this gateway or another holds it.
  Task<std::shared_ptr<Lock>> try_lock(std::string name);
  /// Ends once the other gateways answer the challenges of this one's locks.
  virtual Task<> share_challenges() { co_return; }

  /// This gateway's.
  std::map<std::string, std::shared_ptr<Lock>> locks() const;
  const OtherLocks& other_locks() const { return other_locks_; }

 protected:
  /// Returns false if another gateway holds it. Throws StorageError.
  virtual Task<bool> acquire(std::string name, std::shared_ptr<Lock> lock) = 0;

  OtherLocks other_locks_;

 private:
  std::map<std::string, std::weak_ptr<Lock>> locks_;
};

/// `authority` keeps each one's records apart.
std::unique_ptr<Storage> make_folder_storage(const std::filesystem::path& folder,
                                             const std::string& authority);
/// `on_change` runs when the other gateways' locks have changed, with the names that they have released.
std::unique_ptr<Storage> make_redis_storage(std::shared_ptr<redis::Client> redis,
                                            const std::string& authority,
                                            std::function<void(const std::vector<std::string>&)> on_change);

}  // namespace tidegate::acme
