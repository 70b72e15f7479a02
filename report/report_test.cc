#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "report/dump.h"
#include "report/stats.h"
#include "report/summary.h"
#include "report/wording.h"

namespace etmprof {
namespace {

using testing::HasSubstr;

BranchList ListOf(Origin origin) {
  Section section{.label = {"/app", "ab"}, .recordings = 1, .instructions = 21, .origin = origin};
  section.ranges.Add({0x1000, 0x1008}, 7);
  section.branches.Add({0x1008, 0x1000}, 4);
  section.branches.Add({0x1008, Branch::kOutside}, 2);
  section.branches.Add({0x1008, Branch::kUnknown}, 1);
  BranchList list;
  list.totals = {.recordings = 1, .trace_bytes = 64};
  list.totals.losses.Add(Loss::kOverflow, 2);
  list.Add(std::move(section));
  return list;
}

TEST(Dump, ShowsEveryCount) {
  EXPECT_EQ(Dump(ListOf(Origin::kTrace)), R"(recordings: 1
trace bytes: 64
lost overflow: 2

binary /app
  build id: ab
  addresses: file offset
  recordings: 1
  instructions: 21
  range 1000-1008: 7
  branch 1008->1000: 4
  branch 1008->unknown: 1
  branch 1008->outside: 2
)");
}

TEST(Summary, CallsASumWithAnySamplesInItAnEstimate) {
  BranchList sum = ListOf(Origin::kTrace);
  EXPECT_THAT(Summary(sum, {}), testing::Not(HasSubstr("estimate")));
  sum.Add(ListOf(Origin::kBranchStacks));
  EXPECT_THAT(Summary(sum, {}), HasSubstr("estimate"));
  EXPECT_THAT(StatsJson(sum, {}), testing::ContainsRegex("estimate\": ?true"));
}

TEST(ShortName, DropsTheArgumentsOfALongNameAndKeepsItsPart) {
  EXPECT_EQ(ShortName("Step(int)"), "Step(int)");
  EXPECT_EQ(
      ShortName(
          "Table<std::pair<unsigned long, unsigned long>, Hash>::operator()(Key const&) (.cold)"),
      "Table<>::operator()() (.cold)");
}

TEST(ShortName, TakesNoComparisonForABracket) {
  for (const std::string test : {"(3) < (4)", "3 << 4", "(3<4)", "(3 > 4)", "3 >= 4"}) {
    EXPECT_EQ(ShortName("std::enable_if<" + test +
                        ", Result>::type Pick<3>(Table<Key, Value> const&, Key const&)"),
              "std::enable_if<>::type Pick<>()");
  }
}

}  // namespace
}  // namespace etmprof
