#include <gtest/gtest.h>

#include "support/grpc.hpp"
#include "tidegate/http/grpc.hpp"

namespace tidegate::http {
namespace {

TEST(GrpcTimeout, IsWrittenInAtMostEightDigitsAndNeverGrows) {
  EXPECT_EQ(format_grpc_timeout(99'999'999ns), "99999999n");
  EXPECT_EQ(format_grpc_timeout(100ms + 999ns), "100000u");
  EXPECT_EQ(format_grpc_timeout(100s), "100000m");
  EXPECT_EQ(parse_grpc_timeout(format_grpc_timeout(365 * 24h)), 365 * 24h);
  for (const char* text : {"", "S", "5", "-1S", "5s", "1.5S", "99999999H"})
    EXPECT_FALSE(parse_grpc_timeout(text)) << text;
}

TEST(GrpcFraming, FindsTheEndsOfMessagesHoweverTheyAreSplit) {
  const std::string body =
      test::grpc_message(std::string(300, 'x')) + test::grpc_message("") + test::grpc_message("y");
  for (std::size_t step = 1; step < 12; ++step) {
    GrpcFraming framing;
    for (std::size_t end = step; end <= body.size(); end += step) {
      framing.advance(std::string_view(body).substr(end - step, step));
      EXPECT_EQ(framing.between_messages(), end == 305 || end == 310 || end == 316) << end;
    }
  }
}

}  // namespace
}  // namespace tidegate::http
