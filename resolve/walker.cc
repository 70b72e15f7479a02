#include "resolve/walker.h"

#include <utility>

#include "resolve/path_fit.h"

namespace etmprof {

using enum Instruction::Kind;

bool Walker::Walk(const Path& path, uint64_t count) {
  const bool fits = CountEnding(path, Follow(path), count);
  if (fits) {
    CountTrail(count);
    AddTo(section_.fitting_paths, count);
  } else {
    edge_trail_.size = stride_trail_.size = 0;
    section_.losses.Add(Loss::kMismatch, count);
    section_.mismatches.Add(path.start, count);
  }
  return fits;
}

// Follows the low `size` bits of `atoms`, or as many as lead to a block.
inline void Walker::Step(uint64_t atoms, size_t size, Position& at) {
  uint32_t* const trail = edge_trail_.Reserve(size);
  uint32_t reached = at.reached;
  size_t done = 0;
  for (; done < size && BlockGraph::IsBlock(reached); ++done, atoms >>= 1) {
    trail[done] = BlockGraph::EdgeOf(reached, atoms & 1);
    reached = graph_.EndOf(trail[done]);
  }
  edge_trail_.size += done;
  at = {reached, at.atoms + done};
}

uint32_t Walker::LinkStride(uint32_t block, uint8_t atoms) {
  for (int i = 0; i < 8 && BlockGraph::IsBlock(block); ++i)
    block = graph_.EndOf(BlockGraph::EdgeOf(block, atoms >> i & 1));
  return block;
}

// Follows whole bytes of atoms, by strides where the blocks have them.
void Walker::TakeStrides(Bytes atoms, Position& at) {
  constexpr int32_t kVisitsToEarnStrides = 64;
  constexpr size_t kStridesABlock = 256, kMostStrides = 1024 * kStridesABlock;
  uint32_t* trail = stride_trail_.Reserve(atoms.size());
  for (const uint8_t byte : atoms) {
    if (!BlockGraph::IsBlock(at.reached)) break;
    if (at.reached >= first_stride_.size())
      first_stride_.resize(graph_.size(), -kVisitsToEarnStrides);
    int32_t& first = first_stride_[at.reached];
    if (first >= 0) [[likely]] {
      uint32_t& end = strides_[first + byte].end;
      if (end == BlockGraph::kNotLinked) end = LinkStride(at.reached, byte);
      if (BlockGraph::IsBlock(end)) [[likely]] {
        at = {end, at.atoms + 8};
        *trail++ = first + byte;
        continue;
      }
    } else if (first < -1) {
      ++first;
    } else if (strides_.size() < kMostStrides) {
      first = strides_.size();
      strides_.resize(strides_.size() + kStridesABlock);
    }
    Step(byte, 8, at);
  }
  stride_trail_.size = trail - stride_trail_.room.data();
}

inline Walker::Position Walker::Follow(const Path& path) {
  const size_t atoms = path.atoms.size();
  Position at{FirstBlockOf(path, graph_)};
  if (atoms > 64) {
    TakeStrides(path.atoms.bytes().first(atoms / 8), at);
    Step(path.atoms.bytes().back(), atoms % 8, at);
  } else if (atoms > 0) {
    Step(path.atoms.words()[0], atoms, at);
  }
  return at;
}

inline bool Walker::CountEnding(const Path& path, const Position& at, uint64_t count) {
  const auto [kind, part] = FitOf(path, graph_, at.reached, at.atoms);
  if (kind == PathFit::kIndirectBranch) {
    const uint64_t to = path.ending == Ending::kAddress   ? path.next
                        : path.ending == Ending::kOutside ? Branch::kOutside
                                                          : Branch::kUnknown;
    const Jump jump{{edge_trail_.room[edge_trail_.size - 1] / 2, to}};
    const uint32_t index = jumps_.Find(jump.key, [&] { return jump; });
    AddTo(jumps_.entries()[index].count, count);
  } else if (kind == PathFit::kInBlock) {
    section_.ranges.Add({part.first(), part.last}, count);
    AddTo(section_.instructions, Times(part.instructions, count));
  } else if (kind == PathFit::kLeftCode) {
    section_.losses.Add(Loss::kLeftCode, count);
  }
  return kind != PathFit::kMismatch;
}

inline void Walker::CountTrail(uint64_t count) {
  if (counts_.size() < 2 * graph_.size()) counts_.resize(2 * graph_.size() + 256);
  for (const uint32_t edge : std::span(edge_trail_.room).first(std::exchange(edge_trail_.size, 0)))
    AddTo(counts_[edge], count);
  for (const uint32_t stride :
       std::span(stride_trail_.room).first(std::exchange(stride_trail_.size, 0)))
    AddTo(strides_[stride].count, count);
}

void Walker::UnfoldStrides() {
  for (uint32_t start = 0; start < first_stride_.size(); ++start) {
    for (int atoms = 0; atoms < 256 && first_stride_[start] >= 0; ++atoms) {
      const uint64_t count = strides_[first_stride_[start] + atoms].count;
      if (!count) continue;
      Position at{start};
      Step(atoms, 8, at);
      CountTrail(count);
    }
  }
}

void Walker::Finish() {
  UnfoldStrides();
  const size_t blocks = counts_.size() / 2;
  section_.ranges.reserve(section_.ranges.rows_held() + blocks);
  section_.branches.reserve(section_.branches.rows_held() + blocks + jumps_.entries().size());
  for (const auto& [jump, count] : jumps_.entries())
    section_.branches.Add({graph_.BlockOf(jump.block).last, jump.to}, count);
  for (uint32_t i = 0; i < blocks; ++i) {
    const uint32_t jump = BlockGraph::EdgeOf(i, true);
    uint64_t runs = counts_[BlockGraph::EdgeOf(i, false)];
    AddTo(runs, counts_[jump]);
    if (!runs) continue;
    const Block block = graph_.BlockOf(i);
    const uint64_t taken = block.IsTakenEitherWay() ? runs : counts_[jump];
    section_.ranges.Add({block.first(), block.last}, runs);
    AddTo(section_.instructions, Times(block.instructions, runs));
    if (taken && block.exit.kind == kDirect) {
      const bool leaves = graph_.EndOf(jump) == BlockGraph::kOutsideCode;
      section_.branches.Add({block.last, leaves ? Branch::kOutside : block.exit.target & ~1ULL},
                            taken);
    }
  }
  if (section_.fitting_paths && !section_.ranges.empty()) section_.origin |= Origin::kTrace;
}

}  // namespace etmprof
