#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "tidegate/base/time.hpp"

namespace tidegate::net {

/// The keys that encrypt TLS session tickets. They rotate, so that one that leaks decrypts few recorded
/// sessions. For any thread.
class TicketKeys {
 public:
  static constexpr Duration seals_for = 1h;
  /// Its last ticket is good for two hours more.
  static constexpr Duration opens_for = 3h;

  struct Key {
    std::array<unsigned char, 16> name;
    std::array<unsigned char, 32> cipher_key;
    std::array<unsigned char, 32> mac_key;
    Time made_at;
  };

  /// Nothing if the system has no randomness to give.
  std::optional<Key> for_sealing(Time now);
  std::optional<Key> for_opening(std::span<const unsigned char> name, Time now);

 private:
  void forget_old(Time now);

  std::mutex mutex_;
  /// Oldest first.
  std::vector<Key> keys_;
};

}  // namespace tidegate::net
