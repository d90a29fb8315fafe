#include <gtest/gtest.h>

#include "../../src/importers/model.hpp"

namespace tidegate::importers {
namespace {

TEST(ImportedName, IsCutBetweenCharactersAndWithinItsBound) {
  const std::string start(157, 'n');
  EXPECT_EQ(UniqueNames().claim(start + "nnnn"), start + "nnn");
  EXPECT_EQ(UniqueNames().claim(start + "€€"), start + "€");
  EXPECT_EQ(UniqueNames().claim(start + "n€"), start + "n");
}

}  // namespace
}  // namespace tidegate::importers
