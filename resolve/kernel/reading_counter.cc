#include "resolve/kernel/reading_counter.h"

#include <algorithm>

#include "branchlist/branch_stack.h"

namespace etmprof {
namespace {

using enum Instruction::Kind;
using Way = PatchedGraph::Exit::Way;

std::vector<uint32_t> CommonEdges(const std::vector<Reading>& readings) {
  std::vector<uint32_t> common;
  for (const Reading& reading : readings) {
    std::vector<uint32_t> edges = reading.edges;
    std::ranges::sort(edges);
    const std::vector<uint32_t> before = &reading == readings.data() ? edges : std::move(common);
    common.clear();
    std::ranges::set_intersection(before, edges, std::back_inserter(common));
  }
  return common;
}

}  // namespace

void ReadingCounter::Count(const std::vector<Reading>& readings, uint64_t count) {
  Section& own = *sections_[readings[0].placed.start.binary];
  AddTo(own.fitting_paths, count);
  if (readings.size() > 1) {
    own.losses.Add(Loss::kUndecidedPatch, count);
    return CountEdges(CommonEdges(readings), count);
  }
  if (readings[0].finish == Reading::Finish::kLeftCode) own.losses.Add(Loss::kLeftCode, count);
  CountEdges(readings[0].edges, count);
  CountEnding(readings[0], count);
}

void ReadingCounter::CountEdges(const std::vector<uint32_t>& edges, uint64_t count) {
  counts_.resize(2 * graph_.exits());
  for (const uint32_t edge : edges) AddTo(counts_[edge], count);
}

void ReadingCounter::CountRange(KernelPlace first, uint64_t instructions, uint64_t count) {
  Section& section = *sections_[first.binary];
  section.origin |= Origin::kTrace;
  section.ranges.Add({first.offset, first.offset + 4 * (instructions - 1)}, count);
  AddTo(section.instructions, Times(instructions, count));
}

// Where a path ended in another binary than its own, decoding has already counted that entry.
void ReadingCounter::CountEnding(const Reading& reading, uint64_t count) {
  if (reading.instructions_of_last)
    CountRange(graph_.block(reading.last).start, reading.instructions_of_last, count);
  if (reading.finish != Reading::Finish::kBranch) return;

  const auto& [path, start, next] = reading.placed;
  const PatchedGraph::Exit& exit = graph_.exit(reading.edges.back() / 2);
  const PatchedGraph::Block& block = graph_.block(exit.block);
  if (exit.way == Way::kThroughPlt && path->ending == Ending::kGap)
    CountBranch({}, {sections_[exit.target.binary], exit.target.offset}, count);
  if (exit.instruction.kind != kIndirect) return;
  const bool is_outside = path->ending != Ending::kGap && block.start.binary == start.binary;
  CountBranch({sections_[block.start.binary], block.end - 4},
              next ? Place{sections_[start.binary], *next}
                   : Place{nullptr, is_outside ? Branch::kOutside : Branch::kUnknown},
              count);
}

void ReadingCounter::Finish() {
  for (uint32_t edge = 0; edge < counts_.size(); ++edge) {
    if (!counts_[edge]) continue;
    const PatchedGraph::Exit& exit = graph_.exit(edge / 2);
    const PatchedGraph::Block& block = graph_.block(exit.block);
    CountRange(block.start, (block.end - block.start.offset) / 4, counts_[edge]);
    if (edge % 2 == 0 || exit.instruction.kind != kDirect) continue;
    CountBranch({sections_[block.start.binary], block.end - 4},
                exit.way == Way::kAsWritten
                    ? Place{sections_[exit.target.binary], exit.target.offset}
                    : Place(),
                counts_[edge]);
  }
}

}  // namespace etmprof
