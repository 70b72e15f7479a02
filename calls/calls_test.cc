#include <fmt/format.h>
#include <gtest/gtest.h>

#include <sstream>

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

  Journal journal;
  BinaryFinder finder{{.symdirs = {"tests/support"}}};
  const KernelReadings kernel;
};

TEST_F(Calls, TheStartUpOrderIsThatOfFirstRunsAcrossThreads) {
  Run(7, "1010 EE 1014", 20);
  Run(8, "1020 EE 1008", 10);
  EXPECT_EQ(*FindFirstRuns(journal, finder, kernel).at(0).first_runs.begin(),
            (std::vector<uint64_t>{0x1020, 0x1030, 0x1010}));
}

}  // namespace
}  // namespace etmprof
