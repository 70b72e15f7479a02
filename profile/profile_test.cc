#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "profile/format.h"

namespace etmprof {
namespace {

using testing::HasSubstr;

ProfileFile Written(const char* format, const Section& section, SourceProfile source = {}) {
  source.code_by_compiler[{Compiler::Family::kClang}] = 1;
  Subject subject{.section = &section, .source = std::move(source)};
  return FormatNamed(format).write({&subject, 1}, {.file = "out"});
}

// simpleperf's cmd_inject.cpp: the ranges, the sampled addresses and the branches, each after its
// number of rows.
TEST(AutoFdo, HasOneTargetForOutsideAndUnknown) {
  Section section{.label = {"/app", "ab"}};
  section.ranges.Add({0x1000, 0x1008}, 7);
  section.branches.Add({0x1008, 0x1000}, 4);
  section.branches.Add({0x1008, Branch::kOutside}, 2);
  section.branches.Add({0x1008, Branch::kUnknown}, 1);
  section.branches.Add({Branch::kOutside, 0x1000}, 3);
  EXPECT_EQ(Written("autofdo", section).content, R"(1
1000-1008:7
0
2
1008->0:3
1008->1000:4
// build_id: 0xab00000000000000000000000000000000000000
// /app

)");
}

// The format is at the top of LLVM's SampleProfReader.h.
TEST(LlvmText, NestsWhatWasInlinedAndRaisesALineToItsCalls) {
  SourceProfile source;
  FunctionProfile& main = source.functions["main"] = {.total = 100, .head = 1};
  main.lines[{1, 0}] = {.count = 10};
  main.lines[{2, 4}] = {.count = 3, .call_targets = {{"Rare", 1}, {"Usual", 4}}};
  main.inlined[{{3, 0}, "Leaf"}] = {.total = 20, .lines = {{{0, 0}, {.count = 5}}}};
  EXPECT_EQ(Written("llvm-text", {}, source).content, R"(main:100:1
 1: 10
 2.4: 5 Usual:4 Rare:1
 3: Leaf:20
  0: 5
)");
}

TEST(LlvmText, ScalesCountsToFitClangsWeightsButNeverToZero) {
  SourceProfile source;
  source.functions["main"] = {.total = 1ULL << 32,
                              .lines = {{{1, 0}, {.count = 1ULL << 32}}, {{2, 0}, {.count = 1}}}};
  const ProfileFile file = Written("llvm-text", {}, source);
  EXPECT_THAT(file.content, HasSubstr(" 1: 1073741824\n 2: 1\n"));
  EXPECT_THAT(file.notes, testing::Contains(HasSubstr("a factor of 4")));
}

}  // namespace
}  // namespace etmprof
