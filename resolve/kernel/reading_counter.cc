#include "resolve/kernel/reading_counter.h"

#include <algorithm>
#include <functional>
#include <tuple>

#include "branchlist/branch_stack.h"

namespace etmprof {
namespace {

using enum Instruction::Kind;
using Way = PatchedGraph::Exit::Way;

// What `key` gives for the edges, as often as every reading has it.
std::vector<uint32_t> InCommon(const std::vector<Reading>& readings, const auto& key) {
  std::vector<uint32_t> common;
  for (const Reading& reading : readings) {
    std::vector<uint32_t> own(reading.edges.size());
    std::ranges::transform(reading.edges, own.begin(), key);
    std::ranges::sort(own);
    const std::vector<uint32_t> before = &reading == readings.data() ? own : std::move(common);
    common.clear();
    std::ranges::set_intersection(before, own, std::back_inserter(common));
  }
  return common;
}

bool EndAlike(const std::vector<Reading>& readings) {
  const auto ending = [](const Reading& reading) {
    return std::tuple(reading.finish, reading.last, reading.instructions_of_last,
                      reading.edges.empty() ? 0 : reading.edges.back(), reading.placed.next);
  };
  return std::ranges::all_of(
      readings, [&](const Reading& reading) { return ending(reading) == ending(readings[0]); });
}

}  // namespace

void ReadingCounter::Count(const std::vector<Reading>& readings, uint64_t count) {
  Section& own = *sections_[readings[0].placed.start.binary];
  AddTo(own.fitting_paths, count);
  if (readings.size() > 1) {
    own.losses.Add(Loss::kUndecidedPatch, count);
  } else if (readings[0].finish == Reading::Finish::kLeftCode) {
    own.losses.Add(Loss::kLeftCode, count);
  }
  by_edge_.resize(2 * graph_.exits());
  by_block_.resize(graph_.blocks());
  const auto block_of = [&](uint32_t edge) { return graph_.exit(edge / 2).block; };
  if (readings.size() > 1) {
    for (const uint32_t edge : InCommon(readings, std::identity())) AddTo(by_edge_[edge], count);
    for (const uint32_t block : InCommon(readings, block_of)) AddTo(by_block_[block], count);
  } else {
    for (const uint32_t edge : readings[0].edges) {
      AddTo(by_edge_[edge], count);
      AddTo(by_block_[block_of(edge)], count);
    }
  }
  if (EndAlike(readings)) CountEnding(readings[0], count);
}

bool ReadingCounter::CallAlike(const std::vector<Reading>& readings) const {
  const auto calls_of = [&](const Reading& reading) {
    std::vector<uint64_t> calls;
    for (const uint32_t edge : reading.edges) {
      const PatchedGraph::Exit& exit = graph_.exit(edge / 2);
      if (edge % 2 && exit.instruction.is_call) calls.push_back(graph_.block(exit.block).end);
    }
    return calls;
  };
  return std::ranges::all_of(std::span(readings).subspan(1),
                             [&](const Reading& reading) {
                               return reading.finish == readings[0].finish &&
                                      calls_of(reading) == calls_of(readings[0]);
                             }) &&
         (readings[0].finish != Reading::Finish::kBranch || EndAlike(readings));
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
  for (uint32_t index = 0; index < by_block_.size(); ++index) {
    const PatchedGraph::Block& block = graph_.block(index);
    if (by_block_[index])
      CountRange(block.start, (block.end - block.start.offset) / 4, by_block_[index]);
  }
  for (uint32_t edge = 1; edge < by_edge_.size(); edge += 2) {  // Those that were taken.
    const PatchedGraph::Exit& exit = graph_.exit(edge / 2);
    const PatchedGraph::Block& block = graph_.block(exit.block);
    if (!by_edge_[edge] || exit.instruction.kind != kDirect) continue;
    CountBranch({sections_[block.start.binary], block.end - 4},
                exit.way == Way::kAsWritten
                    ? Place{sections_[exit.target.binary], exit.target.offset}
                    : Place(),
                by_edge_[edge]);
  }
}

}  // namespace etmprof
