#include "resolve/resolve.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "io/error.h"
#include "resolve/identify.h"
#include "tests/support/scratch.h"

namespace etmprof {
namespace {

using testing::ElementsAre;
using testing::Pair;

Path PathOf(uint64_t start, const std::string& atoms, Ending ending = Ending::kGap) {
  Path path{.start = start, .ending = ending};
  for (const char atom : atoms) path.atoms.Append(atom == 'E', 1);
  return path;
}

Code Loop() {
  static constexpr std::array<uint32_t, 3> kOpcodes = {
      0xd503201f,  // 0: nop
      0x54ffffe1,  // 4: b.ne 0
      0xd65f03c0,  // 8: ret
  };
  Code code;
  code.Add(0, {{reinterpret_cast<const uint8_t*>(kOpcodes.data()), sizeof kOpcodes}});
  return code;
}

TEST(Walking, ALongLoopIsCountedExactly) {
  Section section{.paths = {{PathOf(0, std::string(9999, 'E') + "NE", Ending::kOutside), 3}}};
  ResolvePaths(section, Loop());
  EXPECT_THAT(section.ranges, ElementsAre(Pair(Range{0, 4}, 30000), Pair(Range{8, 8}, 3)));
  EXPECT_THAT(section.branches,
              ElementsAre(Pair(Branch{4, 0}, 29997), Pair(Branch{8, Branch::kOutside}, 3)));
  EXPECT_EQ(section.origin, Origin::kTrace);
}

TEST(Walking, APathThatMismatchesAtItsEndLeavesNoCount) {
  Section section{
      .paths = {{PathOf(0, std::string(9999, 'E') + "NN"), UINT64_MAX}, {PathOf(0, "N"), 1}}};
  ResolvePaths(section, Loop());
  EXPECT_THAT(section.ranges, ElementsAre(Pair(Range{0, 4}, 1)));
  EXPECT_EQ(section.losses[Loss::kMismatch], UINT64_MAX);
}

class Resolving : public ScratchTest {
 protected:
  std::vector<std::string> warnings;
  std::vector<Section> Identified(std::vector<Section> sections, BinaryFinder& finder) {
    return Identifier(finder, [&](const std::string& text) { warnings.push_back(text); })
        .Identify(std::move(sections));
  }
};

TEST_F(Resolving, AFileFoundByNameGivesItsBuildIdAndTwoClaimsAreReported) {
  BinaryFinder finder({{Copy(kTinyA, "app")}});
  const Counts<Path> paths = {{PathOf(0, "E"), 1}};
  const auto sections = Identified(
      {{.label = {"/system/app"}, .paths = paths}, {.label = {"/vendor/app"}, .paths = paths}},
      finder);
  EXPECT_EQ(sections[0].label.build_id, kIdA);
  EXPECT_THAT(warnings, ElementsAre(testing::HasSubstr("/system/app and /vendor/app")));
}

TEST_F(Resolving, EarlierCountsDoNotHideWrongCode) {
  BinaryFinder finder({{Copy(kTinyA, "app")}});
  const uint64_t code = finder.Find({"/app", kIdA}).code->segments()[0].offset.value;
  BranchList list;
  // Leaf() only returns, and a return is always taken.
  list.Add(Section{
      .label = {"/app", kIdA}, .paths = {{PathOf(code, "N"), 100}}, .fitting_paths = 1'000'000});
  EXPECT_THROW(Resolver(finder, false).Resolve(list, {}), Error);
}

}  // namespace

}  // namespace etmprof
