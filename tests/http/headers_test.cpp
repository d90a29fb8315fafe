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

TEST(HeaderLookalikes, LeaveTheFramingAlone) {
  http::Headers headers;
  headers.add("Content-Length", "3");
  headers.add("content_length", "4");
  http::remove_with_lookalikes(headers, "Content_Length");
  EXPECT_EQ(headers.find("Content-Length"), "3");
  EXPECT_FALSE(headers.find("Content_Length"));
}

}  // namespace
}  // namespace tidegate::test
