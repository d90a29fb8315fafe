#include "acme_waits.hpp"

#include "tidegate/net/waits.hpp"

namespace tidegate::gateway {

Task<> await_stored_certificates(const Gateway& gateway, Duration longest) {
  const Time give_up_at = net::now() + longest;
  while (gateway.acme() != nullptr && !gateway.acme()->has_loaded() && net::now() < give_up_at)
    co_await net::sleep_for(1ms);
}

bool should_await_orders(const acme::Manager* manager, Time give_up_at) {
  return manager != nullptr && manager->is_ordering() && net::now() < give_up_at;
}

Task<> await_orders(const Gateway& gateway, Duration longest) {
  const Time give_up_at = net::now() + std::min(longest, longest_wait_for_orders);
  while (should_await_orders(gateway.acme(), give_up_at)) co_await net::sleep_for(10ms);
}

}  // namespace tidegate::gateway
