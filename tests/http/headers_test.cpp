#include <gmock/gmock.h>

#include "tidegate/http/message.hpp"

namespace tidegate::test {
namespace {

TEST(HeaderText, IsCopiedUnlessItIsBorrowedByName) {
  std::string text = "one";
  http::Headers headers;
  headers.add("Added", text);
  headers.set("Set", text);
  headers.add_borrowed("Borrowed", text);

  text.replace(0, 3, "two");

  EXPECT_EQ(headers.find("Added"), "one");
  EXPECT_EQ(headers.find("Set"), "one");
  EXPECT_EQ(headers.find("Borrowed"), "two");
}

}  // namespace
}  // namespace tidegate::test
