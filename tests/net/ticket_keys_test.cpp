#include "tidegate/net/ticket_keys.hpp"

#include <gtest/gtest.h>

namespace tidegate::net {
namespace {

TEST(TicketKeys, SealForAnHourAndOpenForThree) {
  TicketKeys keys;
  const Time start{1000h};
  const TicketKeys::Key first = keys.for_sealing(start).value();

  EXPECT_EQ(keys.for_sealing(start + 59min)->name, first.name);
  EXPECT_NE(keys.for_sealing(start + 1h)->cipher_key, first.cipher_key);
  EXPECT_EQ(keys.for_opening(first.name, start + 179min).value().cipher_key, first.cipher_key);
  EXPECT_FALSE(keys.for_opening(first.name, start + 3h));
}

}  // namespace
}  // namespace tidegate::net
