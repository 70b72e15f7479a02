#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "io/error.h"
#include "store/list_folder.h"

namespace etmprof {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const SectionLabel kApp{"/bin/app", "aa"}, kLibrary{"/lib/libz.so", "bb"};

Holdings HoldingsOf(const std::vector<uint64_t>& ids, const std::string& regex = "") {
  RecordingIndex index;
  for (const uint64_t id : ids) index.Add(Holdings::Of(id));
  Holdings holdings = index.Finish();
  holdings.groups[0].part.Keep(BinaryChoice(regex, {}));
  return holdings;
}

RecordingIndex IndexOf(const std::vector<Holdings>& lists) {
  RecordingIndex index;
  for (const Holdings& holdings : lists) index.Add(holdings);
  return index;
}

std::string BytesOf(const RecordingIndex& index) {
  return SerializeStoredList({.holdings = index.Finish()});
}

TEST(Overlap, AListThatAnotherHoldsIsWhole) {
  const RecordingIndex index = IndexOf({HoldingsOf({1, 2}), HoldingsOf({3})});
  EXPECT_TRUE(index.OverlapWith(HoldingsOf({2, 3})).IsWhole());
  EXPECT_FALSE(index.OverlapWith(HoldingsOf({4, 5})).IsHeld(kApp));
}

TEST(Overlap, InPartIsAnErrorThatSaysByHowMuch) {
  const Overlap overlap = IndexOf({HoldingsOf({1, 2})}).OverlapWith(HoldingsOf({2, 3, 4}));
  EXPECT_THAT([&] { overlap.IsHeld(kApp); },
              ThrowsMessage<PartialOverlap>(HasSubstr("1 of its 3")));
}

TEST(Overlap, WhatAFilterLeftOutIsNew) {
  const Overlap overlap = IndexOf({HoldingsOf({1, 2}, "app")}).OverlapWith(HoldingsOf({1, 2}));
  EXPECT_FALSE(overlap.IsWhole());
  EXPECT_TRUE(overlap.IsHeld(kApp));
  EXPECT_TRUE(overlap.AreTotalsHeld());
  EXPECT_FALSE(overlap.IsHeld(kLibrary));
}

TEST(RecordingIndex, OrderAndGroupingChangeNoByte) {
  EXPECT_EQ(BytesOf(IndexOf({HoldingsOf({9, 1}), HoldingsOf({5}, "app"), HoldingsOf({5})})),
            BytesOf(IndexOf({HoldingsOf({5}), HoldingsOf({1}), HoldingsOf({9})})));
}

TEST(RecordingIndex, ForgetsAtAMillionthUnlessSeenAgain) {
  Holdings holdings = HoldingsOf({1, 2});
  for (int day = 0; day < 131; ++day) holdings.groups[0].freshness.Age({9, 10});
  EXPECT_EQ(IndexOf({holdings}).Finish().recordings->size(), 2U);
  holdings.groups[0].freshness.Age({9, 10});
  const Holdings left = IndexOf({holdings, HoldingsOf({2})}).Finish();
  ASSERT_EQ(left.recordings->size(), 1U);
  EXPECT_EQ(left.recordings->front().id, 2U);
}

TEST(StoredList, ARecordingCostsAtMostSixteenBytes) {
  constexpr uint64_t kDays = 100, kEachDay = 1000;
  RecordingIndex index;
  for (uint64_t id = 0; id < kDays * kEachDay; ++id) {
    Holdings holdings = Holdings::Of(id * 0x9e3779b97f4a7c15, Opening::Of(~id, id));
    holdings.groups[0].freshness.Age({id / kEachDay + 1, kDays});
    index.Add(holdings);
  }
  const std::string file = BytesOf(index);
  EXPECT_LE(file.size(), 16 * kDays * kEachDay);
  EXPECT_EQ(BytesOf(IndexOf({*ReadHoldings(AsBytes(file))})), file);
}

TEST(SplitByBuild, ThePartsAreDisjointAndMakeTheWhole) {
  StoredList whole{.holdings = HoldingsOf({1, 2})};
  for (const SectionLabel& label : {kApp, kLibrary})
    whole.counts.Add(Section{label, {{Range{0, 4}, 1}}});
  const auto parts = SplitByBuild(whole, false);
  RecordingIndex index = IndexOf({parts.at("bb").list.holdings});
  EXPECT_FALSE(index.OverlapWith(parts.at("aa").list.holdings).IsHeld(kApp));
  EXPECT_TRUE(index.OverlapWith(whole.holdings).IsHeld(kLibrary));
  index.Add(parts.at("aa").list.holdings);
  EXPECT_EQ(BytesOf(index), BytesOf(IndexOf({whole.holdings})));
}

CutRecording CutOf(uint64_t id, uint64_t recording, uint64_t size) {
  CutRecording cut{id, Opening::Of(recording << 32, 0), size};
  cut.counts.Add(Section{.label = kApp, .instructions = size});
  return cut;
}

TEST(CutRecordings, ALongerCopyOrTheWholeReplacesOne) {
  CutRecordings cuts;
  for (const auto& cut : {CutOf(1, 7, 100), CutOf(2, 7, 200), CutOf(3, 8, 100)}) cuts.Add(cut);
  RecordingIndex whole = IndexOf({Holdings::Of(4, Opening::Of(uint64_t{8} << 32, 300))});
  cuts.Settle(whole);
  const std::vector<CutRecording> left = cuts.Take();
  ASSERT_EQ(left.size(), 1U);
  EXPECT_EQ(left[0].id, 2U);
}

TEST(CutRecordings, PastTheLimitTheyJoinTheRestAndTheWholeIsADuplicate) {
  CutRecordings cuts;
  for (uint64_t id = 1; id <= CutRecordings::kMostKeptApart + 1; ++id) cuts.Add(CutOf(id, id, 10));
  RecordingIndex whole;
  EXPECT_EQ(cuts.Settle(whole).TotalInstructions(), 10U);
  EXPECT_TRUE(whole.OverlapWith(Holdings::Of(999, Opening::Of(uint64_t{1} << 32, 300))).IsWhole());
}

}  // namespace
}  // namespace etmprof
