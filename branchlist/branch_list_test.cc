#include <gmock/gmock.h>

#include "branchlist/blist_file.h"
#include "io/error.h"
#include "io/input_file.h"

namespace etmprof {
namespace {

bool Everything(const SectionLabel&) { return true; }

// Uses every field that the first release had. tests/data/version1.blist holds exactly this.
BranchList Sample() {
  Atoms atoms;
  atoms.Append(0x8000000000000005, 64);
  atoms.Append(0b101, 3);
  Section library{
      .label = {"/lib/libexample.so", "0123456789abcdef"},
      .ranges = {{{0x1000, 0x1008}, 3}, {{0x1000, 0x1004}, 1}, {{0x2000, 0x2000}, UINT64_MAX}},
      .branches = {{{0x1008, 0x1000}, 2},
                   {{0x2000, Branch::kOutside}, 5},
                   {{0x2000, Branch::kUnknown}, 1},
                   {{Branch::kOutside, 0x1000}, 4}},
      .paths = {{{0x3000, {}, Ending::kAddress, 0x1000, atoms}, 7},
                {{0x3000, {InstructionSet::kT32, true}, Ending::kException, 0x3006}, 1}},
      .mismatches = {{0x1004, 1}},
      .recordings = 2,
      .instructions = 11,
      .fitting_paths = 6,
      .origin = Origin::kTrace};
  library.losses.Add(Loss::kMismatch, 1);
  BranchList list;
  list.totals = {.recordings = 2, .trace_bytes = 4096};
  list.totals.losses.Add(Loss::kOverflow, 3);
  list.Add(library);
  list.Add(Section{.label = {"/snapshot/image", "", AddressKind::kRaw},
                   .ranges = {{{0xffff000008080000, 0xffff000008080010}, 9}},
                   .origin = Origin::kTrace});
  list.Add(Section{.label = {"/lib/modules/example.ko",
                             "ff00000000000000",
                             AddressKind::kModuleOffset,
                             {{".text", 0x40}},
                             Role::kModule},
                   .branches = {{{Branch::kOutside, 0x40}, 1}}});
  return list;
}

TEST(BlistFile, KeepsEverything) {
  EXPECT_TRUE(ParseBlist(AsBytes(SerializeBlist(Sample())), Everything) == Sample());
}

TEST(BlistFile, Version1StillOpens) {
  EXPECT_TRUE(ParseBlist(MapFile("tests/data/version1.blist").view, Everything) == Sample());
}

TEST(BlistFile, AnyCutOrChangedBitIsNoticed) {
  const std::string file = SerializeBlist(Sample());
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_THROW(ParseBlist(AsBytes(file).first(size), Everything), Error) << size;
  }
  for (size_t bit = 0; bit < 8 * file.size(); ++bit) {
    std::string changed = file;
    changed[bit / 8] ^= 1 << bit % 8;
    EXPECT_THROW(ParseBlist(AsBytes(changed), Everything), Error) << bit;
  }
}

TEST(BlistFile, ASectionIsTheSameWithoutItsNeighbours) {
  const BranchList list =
      ParseBlist(AsBytes(SerializeBlist(Sample())),
                 [](const SectionLabel& label) { return label.build_id.empty(); });
  ASSERT_EQ(list.sections().size(), 1U);
  EXPECT_TRUE(*list.sections().begin() == *Sample().sections().begin());
}

TEST(Merging, SaturatesAndKeepsTheSmallestPath) {
  BranchList list = Sample();
  list.Add(Section{.label = {"/app/libexample.so", "0123456789abcdef"},
                   .ranges = {{{0x2000, 0x2000}, 2}, {{0x1000, 0x1008}, 10}}});
  const Section& merged = *std::next(list.sections().begin());
  EXPECT_EQ(merged.label.path, "/app/libexample.so");
  const Counts<Range> expected = {
      {{0x1000, 0x1004}, 1}, {{0x1000, 0x1008}, 13}, {{0x2000, 0x2000}, UINT64_MAX}};
  EXPECT_TRUE(merged.ranges == expected);
}

TEST(Merging, NeverMixesBuildsOrKindsOfAddress) {
  BranchList list = Sample();
  list.Add(Section{.label = {"/lib/libexample.so", "fedcba9876543210"}});
  list.Add(Section{.label = {"/lib/libexample.so", ""}});
  list.Add(Section{.label = {"/lib/libexample.so", "0123456789abcdef", AddressKind::kElfAddress}});
  EXPECT_EQ(list.sections().size(), 6U);
}

TEST(Losses, TheManualHasEveryRowOfTheTable) {
  const std::string manual(AsText(MapFile("docs/losses.md").view));
  for (const LossInfo& loss : kLosses) {
    EXPECT_THAT(manual, testing::HasSubstr(fmt::format(
                            "| `{}` | {} | {} | {} |", loss.name, loss.unit,
                            loss.severity == Severity::kNote ? "note" : "warning", loss.advice)));
  }
}

}  // namespace
}  // namespace etmprof
