#include "tidegate/net/ticket_keys.hpp"

#include <algorithm>

#include <openssl/crypto.h>
#include <openssl/rand.h>

namespace tidegate::net {

std::optional<TicketKeys::Key> TicketKeys::for_sealing(Time now) {
  const std::lock_guard lock(mutex_);
  forget_old(now);
  if (keys_.empty() || now - keys_.back().made_at >= seals_for) {
    const auto fill = [](auto& bytes) { return RAND_priv_bytes(bytes.data(), bytes.size()) == 1; };
    Key key{.made_at = now};
    if (!fill(key.name) || !fill(key.cipher_key) || !fill(key.mac_key)) return std::nullopt;
    keys_.push_back(key);
  }
  return keys_.back();
}

std::optional<TicketKeys::Key> TicketKeys::for_opening(std::span<const unsigned char> name, Time now) {
  const std::lock_guard lock(mutex_);
  forget_old(now);
  const auto found =
      std::ranges::find_if(keys_, [&](const Key& key) { return std::ranges::equal(key.name, name); });
  return found != keys_.end() ? std::optional(*found) : std::nullopt;
}

void TicketKeys::forget_old(Time now) {
  while (!keys_.empty() && now - keys_.front().made_at >= opens_for) {
    OPENSSL_cleanse(&keys_.front(), sizeof(Key));
    keys_.erase(keys_.begin());
  }
}

}  // namespace tidegate::net
