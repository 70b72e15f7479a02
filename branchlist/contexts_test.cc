#include "branchlist/contexts.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "branchlist/blist_file.h"
#include "branchlist/weights.h"
#include "io/input_file.h"

namespace etmprof {
namespace {

using Stack = std::vector<uint64_t>;  // The offsets of calls. A cold frame is 0.
using Samples = std::map<std::pair<Stack, Range>, uint64_t>;

Samples RandomSamples(uint64_t seed) {
  std::mt19937_64 random(seed);
  Samples samples;
  for (int i = 0; i < 3000; ++i) {
    Stack stack(random() % 8);
    for (uint64_t& call : stack) call = 4 + random() % 3 * 4;
    const uint64_t first = random() % 10 * 4;
    samples[{stack, {first, first + 8}}] += 1 + random() % (uint64_t{1} << random() % 12);
  }
  return samples;
}

// Each sample gets nodes of its own, which the contexts must unite.
BranchList ListOf(const Samples& samples) {
  Section section{.label = {.path = "/app"}};
  const uint32_t binary = section.contexts.AddBinary({"/lib.so", "ab"});
  for (const auto& [sample, count] : samples) {
    uint32_t node = Contexts::kThreadRoot;
    for (const uint64_t call : sample.first)
      node = section.contexts.AddNode(node, {Frame::Kind::kCall, binary, call});
    section.contexts.Add(node, sample.second, count);
    section.ranges.Add(sample.second, count);
  }
  BranchList list;
  list.Add(std::move(section));
  return list;
}

Samples SamplesOf(const Contexts& contexts) {
  Samples samples;
  for (const auto& [at, count] : contexts.ranges()) {
    Stack stack;
    for (uint32_t node = at.node; node >= Contexts::kRoots; node = contexts.nodes()[node].parent)
      stack.insert(stack.begin(), contexts.nodes()[node].frame.offset);
    samples[{stack, at.key}] += count;
  }
  return samples;
}

Counts<Range> TotalsOf(const Samples& samples) {
  Counts<Range> totals;
  for (const auto& [sample, count] : samples) totals.Add(sample.second, count);
  return totals;
}

std::map<Stack, uint64_t> InclusiveCountsOf(const Samples& samples) {
  std::map<Stack, uint64_t> counts;
  for (const auto& [sample, count] : samples) {
    for (Stack stack = sample.first; !stack.empty(); stack.pop_back()) counts[stack] += count;
  }
  return counts;
}

TEST(Contexts, SumsAreTheSameInAnyOrderAndSurviveAFile) {
  Samples sum = RandomSamples(1);
  for (const auto& [sample, count] : RandomSamples(2)) sum[sample] += count;
  BranchList forwards = ListOf(RandomSamples(1)), backwards = ListOf(RandomSamples(2));
  forwards.Add(ListOf(RandomSamples(2)));
  backwards.Add(ListOf(RandomSamples(1)));
  const std::string file = SerializeBlist(forwards);
  EXPECT_EQ(file, SerializeBlist(backwards));
  EXPECT_EQ(SamplesOf(ParseBlist(AsBytes(file), AnySection).sections().front().contexts), sum);
}

TEST(Contexts, Version2StillOpens) {
  using enum Frame::Kind;
  Section section{.label = {.path = "/app"},
                  .ranges = {{{0x100, 0x108}, 7}},
                  .branches = {{{0x200, 0x100}, 5}}};
  Contexts& contexts = section.contexts;
  const uint32_t library = contexts.AddBinary({"/lib.so", "ab"});
  const uint32_t call = contexts.AddNode(Contexts::kThreadRoot, {kCall, library, 0x40});
  const uint32_t handler = contexts.AddNode(call, {kInterrupt, library, 0x80});
  const uint32_t missing = contexts.AddNode(Contexts::kUnknownRoot, {kMissing, library});
  contexts.Add(handler, Range{0x100, 0x108}, 3);
  contexts.Add(contexts.AddNode(missing, {kCold}), Range{0x100, 0x108}, 2);
  contexts.Add(call, Branch{0x200, 0x100}, 4);
  BranchList list;
  list.Add(std::move(section));
  EXPECT_TRUE(ParseBlist(MapFile("tests/data/version2.blist").view, AnySection) == list);
}

TEST(Contexts, CuttingKeepsEachRangesTotalAndEachRemainingStacksInclusiveCount) {
  const Samples samples = RandomSamples(3);
  Contexts contexts = ListOf(samples).sections().front().contexts;
  contexts.Cut(600);
  const Samples cut = SamplesOf(contexts);
  EXPECT_LE(cut.size(), 600);
  EXPECT_EQ(TotalsOf(cut), TotalsOf(samples));
  const auto truth = InclusiveCountsOf(samples);
  size_t kept = 0;
  for (const auto& [stack, count] : InclusiveCountsOf(cut)) {
    if (stack.back() == 0) continue;
    EXPECT_EQ(count, truth.at(stack));
    ++kept;
  }
  EXPECT_GT(kept, 3);
}

TEST(Contexts, WeighedRowsStillAddUpToTheSection) {
  const Samples samples = RandomSamples(4);
  BranchList list = ListOf(samples);
  Scale(list, {3, 10});
  const Section& section = *list.sections().begin();
  const Samples weighed = SamplesOf(section.contexts);
  EXPECT_EQ(TotalsOf(weighed), section.ranges);
  for (const auto& [sample, count] : weighed) EXPECT_NEAR(count, 0.3 * samples.at(sample), 2);
}

}  // namespace
}  // namespace etmprof
