#include "resolve/kernel/evidence.h"

#include <gtest/gtest.h>

#include <vector>

namespace etmprof {
namespace {

// How many of a path's two readings are left, once other paths have needed the setting to be on.
size_t ReadingsLeft(bool has_several_boots, int paths) {
  const Reading off{.choices = {{.value = 0}}}, on{.choices = {{.value = 1}}};
  Evidence evidence(has_several_boots);
  while (paths--) evidence.Add({on});
  std::vector<Reading> readings = {off, on};
  evidence.Prune(readings);
  return readings.size();
}

TEST(Evidence, OnePathSpeaksForItsOwnBoot) {
  EXPECT_EQ(ReadingsLeft(false, 0), 2);
  EXPECT_EQ(ReadingsLeft(false, 1), 1);
}

TEST(Evidence, AFewPathsDoNotSpeakForAFleet) {
  EXPECT_EQ(ReadingsLeft(true, 4), 2);
  EXPECT_EQ(ReadingsLeft(true, 5), 1);
}

}  // namespace
}  // namespace etmprof
