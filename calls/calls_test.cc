#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>
#include <sstream>

#include "calls/call_replayer.h"
#include "calls/distribution.h"
#include "calls/entry_order.h"
#include "calls/first_runs.h"

namespace etmprof {
namespace {

// tests/support/call_shapes.S has this code:
//
//   1000 Outer:  bl Middle; bl Tail; ret
//   1010 Middle: bl Leaf; ret
//   1020 Tail:   b Leaf
//   1030 Leaf:   ret
class Calls : public testing::Test {
 protected:
  Calls() { journal.NoteBinary(1, {.path = "/shapes", .build_id = "ca11ca11ca11ca11"}); }

  // Takes paths as "START ATOMS NEXT ...", where all atoms are E.
  void Run(uint64_t thread, const std::string& paths, uint64_t time = 0) {
    std::istringstream text(paths);
    std::vector<Journal::Word> words;
    uint64_t first = 0, next = 0;
    text >> std::hex >> first;
    std::string atoms;
    for (uint64_t start = first; text >> atoms >> next; start = next) {
      Path path{.start = start, .ending = Ending::kAddress, .next = next};
      path.atoms.Append((1U << atoms.size()) - 1, atoms.size());
      words.push_back(journal.NumberOf({.binary = 1, .path = path, .to = {1, next}}));
    }
    Fragment fragment{.thread = thread, .time = time, .start = {1, first}};
    std::string stored;
    Journal::Store(words, SIZE_MAX, {}, {}, fragment, stored);
    journal.Add({{.chunk = uint32_t(journal.pieces().size())}, {fragment}}, AsBytes(stored), {});
  }

  // A ? marks an entry or an exit that is not seen, and a number counts instructions.
  std::string Events() {
    struct Log : CallListener {
      bool OnChain(const Thread& /*thread*/) override { return true; }
      void OnEnter(FunctionId id, bool is_seen, ThreadClock& /*clock*/) override {
        text += fmt::format("{}{}( ", is_seen ? "" : "?", functions[id].name);
      }
      void OnLeave(FunctionId /*id*/, Exit exit, ThreadClock& clock) override {
        text += exit == Exit::kCut ? "?) " : fmt::format("{}) ", clock.Now().at[kInstructions]);
      }
      void OnGap(ThreadClock& /*clock*/) override { text += ";"; }
      CalledFunctions functions;
      std::string text;
    } log;
    CallReplayer replayer(journal, finder, kernel, log.functions);
    for (const Chain& chain : ChainsOf(journal)) replayer.Replay(chain, log);
    return log.text;
  }

  Journal journal;
  BinaryFinder finder{{.symdirs = {"tests/support"}}};
  const KernelReadings kernel;
};

TEST_F(Calls, ReturnsLeaveWhatCallsEnteredAndATailCallTakesItsCallersPlace) {
  Run(7, "1000 EEE 1014 E 1004 EEE 1008");
  EXPECT_EQ(Events(), "?Outer( Middle( Leaf( 3) 4) Tail( 6) Leaf( 7) ?) ;");
}

TEST_F(Calls, ReturnsShowTheFramesThatWereThereBeforeTheTrace) {
  Run(7, "1030 E 1014 E 1004");
  EXPECT_EQ(Events(), "?Outer( ?Middle( ?Leaf( 1) 2) ?) ;");
}

TEST_F(Calls, AReturnThatContradictsTheStackIsAGap) {
  Run(7, "1000 EEE 1008");
  EXPECT_EQ(Events(), "?Outer( Middle( Leaf( ?) ?) ?) ;");
}

TEST_F(Calls, ThreadsAreApart) {
  Run(7, "1010 EE 1014");
  Run(8, "1004 EEE 1008");
  EXPECT_EQ(Events(), "?Middle( Leaf( 2) ?) ;?Outer( Tail( 2) Leaf( 3) ?) ;");
}

TEST(Distribution, PercentilesAreWithinOnePercent) {
  std::mt19937_64 random(1);
  std::vector<uint64_t> costs(10'000);
  Distribution distribution;
  for (uint64_t& cost : costs) distribution.Add(cost = random() >> (20 + random() % 40));
  std::ranges::sort(costs);
  for (int percent = 1; percent <= 100; ++percent) {
    const auto exact = static_cast<double>(costs[100 * percent - 1]);
    EXPECT_NEAR(distribution.Percentile(percent).cost, exact, exact / 100);
  }
  EXPECT_LT(distribution.Buckets().size(), 128 * 44);
}

TEST(EntryOrder, NumbersAreThoseOfAStableSortByTime) {
  std::mt19937_64 random(1);
  EntryOrder order;
  std::vector<std::pair<uint64_t, CallId>> entries;
  for (uint32_t chain = 0; chain < 5; ++chain) {
    for (uint64_t ordinal = 0, time = 0; ordinal < 3000; ++ordinal) {
      entries.push_back({time += random() % 3, {3, chain, ordinal}});
      order.Add(entries.back().second, 0, time);
      order.Add({1, chain, ordinal}, 0, time);
    }
  }
  std::ranges::sort(entries);
  for (uint64_t number = 1; number <= entries.size(); number += 283) {
    const CallId call = entries[number - 1].second;
    EXPECT_EQ(order.Numbered(number, 3), call);
    EXPECT_EQ(order.NumbersOf({&call, 1})[0], number);
  }
  EXPECT_FALSE(order.Numbered(entries.size() + 1, 3));
}

TEST_F(Calls, TheStartUpOrderIsThatOfFirstRunsAcrossThreads) {
  Run(7, "1010 EE 1014", 20);
  Run(8, "1020 EE 1008", 10);
  EXPECT_EQ(*FindFirstRuns(journal, finder, kernel).at(0).first_runs.begin(),
            (std::vector<uint64_t>{0x1020, 0x1030, 0x1010}));
}

}  // namespace
}  // namespace etmprof
