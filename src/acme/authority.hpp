#pragma once

#include "storage.hpp"
#include "tidegate/net/resolver.hpp"

namespace tidegate::acme {

/// One authority, and the gateway's account there. It does the I/O of conversations.
class Authority {
 public:
  using Present = std::function<Task<>(Challenge)>;

  Authority(Options settings, Storage& storage, net::Resolver& resolver)
      : options(std::move(settings)), storage_(storage), resolver_(resolver) {}

  // These two throw Failure.

  /// `present` ends once the challenge can be answered.
  Task<> converse(Conversation& conversation, Present present = {});
  /// The stored one, or a new one. With `may_be_unshared`, storage that fails does not hold it up.
  Task<Account> account(bool may_be_unshared);
  /// For when the authority no longer knows it.
  void forget_account_url();
  /// Learns the stored key, or stores its own where that is missing or damaged. Throws StorageError.
  Task<> synchronize_account();
  /// For a change of the settings, which may be one of the storage.
  void inherit_key(const Authority& earlier);

  const Options options;

 private:
  Task<Reply> send(Call call);
  /// Returns whether there is one that is whole. Throws StorageError.
  Task<bool> read_key();
  /// Reads the key, or makes and stores one. It needs the account's lock. Throws StorageError.
  Task<> settle_key();

  Storage& storage_;
  net::Resolver& resolver_;
  std::optional<Account> account_;
  /// As it was last read.
  std::string stored_key_;
};

}  // namespace tidegate::acme
