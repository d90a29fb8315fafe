#include <fmt/format.h>

#include "ratelimit/arrivals.hpp"
#include "support/files.hpp"
#include "tidegate/ratelimit/local_store.hpp"

namespace tidegate::test {

namespace {

constexpr Micros milli = 1000;

int x_of(Micros time) {
  return 130 + static_cast<int>(time / (5 * milli));
}

std::string row(ratelimit::Algorithm algorithm, int y) {
  const ratelimit::Rule rule{algorithm, second, 5, 5};
  ratelimit::LocalStore store(algorithm, rule.per);
  std::string svg = fmt::format("<text x='10' y='{}'>{}</text>\n", y + 4,
                                ratelimit::algorithm_names[static_cast<std::size_t>(algorithm)]);
  for (Micros time = 700 * milli; time < 2200 * milli; time += 60 * milli) {
    const ratelimit::Decision decision = store.take({}, rule, 1, some_day + time, 1);
    if (!decision.allowed) {
      svg += fmt::format("<path d='M{} {}l6 6m0-6l-6 6' stroke='#c0392b'/>\n", x_of(time) - 3, y - 3);
    } else if (decision.delay == 0) {
      svg += fmt::format("<circle cx='{}' cy='{}' r='4' fill='#1a7f4b'/>\n", x_of(time), y);
    } else {
      svg += fmt::format(
          "<path d='M{0} {1}L{2} {3}' stroke='#9ab'/><circle cx='{2}' cy='{3}' r='4' fill='#2563b0'/>\n",
          x_of(time), y, x_of(time + decision.delay), y + 16);
    }
  }
  return svg;
}

std::string picture() {
  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 800 300' font-family='sans-serif' "
      "font-size='13'>\n"
      "<rect width='800' height='300' fill='#fff'/>\n"
      "<text x='10' y='22'>5 per second, 25 requests 60 ms apart. Green: passed. Blue: passed after a wait. "
      "Cross: refused.</text>\n";
  for (int mark = 0; mark <= 3; ++mark)
    svg += fmt::format(
        "<path d='M{0} 40v230' stroke='#ddd'/><text x='{0}' y='288' text-anchor='middle'>{1} s</text>\n",
        x_of(mark * second), mark);
  for (int i = 0; i < 5; ++i) svg += row(static_cast<ratelimit::Algorithm>(i), 62 + 46 * i);
  return svg + "</svg>\n";
}

TEST(AlgorithmPicture, ShowsWhatTheCodeDecides) {
  const std::filesystem::path file = std::filesystem::path(TIDEGATE_SOURCE_DIR) / "docs/algorithms.svg";
  if (std::getenv("TIDEGATE_REDRAW") != nullptr) write_file(file, picture());
  EXPECT_TRUE(read_file(file) == picture()) << "run this test with TIDEGATE_REDRAW=1 to draw it again";
}

}  // namespace

}  // namespace tidegate::test
