// Whether a path fits its code, and how it ends. The flat counts and the stacks both ask here, so
// they agree.

#pragma once

#include "branchlist/path.h"
#include "resolve/block_graph.h"

namespace etmprof {

struct PathFit {
  enum Kind {
    kMismatch,
    kBeforeGap,        // It reached a block, and what ran next is unknown.
    kAtBlock,          // It reached the block that ran next.
    kInBlock,          // `part` ran too, and then an exception came.
    kIndirectBranch,   // Its last atom is for one.
    kExceptionReturn,  // Its last atom is for one.
    kOutsideCode,      // A direct branch left the code, with its last atom.
    kLeftCode,         // The same, but it went on there.
  };
  Kind kind;
  Block part{};
};

inline uint32_t FirstBlockOf(const Path& path, BlockGraph& graph) {
  return graph.IndexOf(path.start | (path.settings.instruction_set == InstructionSet::kT32));
}

// For a path of which so many atoms lead to `reached`: all of them, or as many as lead to a block.
inline PathFit FitOf(const Path& path, const BlockGraph& graph, uint32_t reached, size_t atoms) {
  using enum PathFit::Kind;
  const bool has_more = atoms < path.atoms.size() || path.ending == Ending::kException;
  switch (reached) {
    case BlockGraph::kImpossible: return {kMismatch};
    case BlockGraph::kReturnFromException: return {has_more ? kMismatch : kExceptionReturn};
    case BlockGraph::kIndirectTarget: return {has_more ? kMismatch : kIndirectBranch};
    case BlockGraph::kOutsideCode: return {has_more ? kLeftCode : kOutsideCode};
    default: break;
  }
  if (path.ending == Ending::kGap) return {kBeforeGap};
  if (path.ending == Ending::kOutside) return {kMismatch};
  const Block block = graph.BlockOf(reached);
  if (path.next == block.first()) return {kAtBlock};
  if (path.ending == Ending::kAddress) return {kMismatch};

  // The instructions before the exception ran, and none of them can have made an atom.
  const Block part = graph.Decode(block.start, path.next);
  const bool fits = part.instructions && part.exit.kind == Instruction::Kind::kPlain &&
                    part.last + part.exit.size == path.next;
  return {fits ? kInBlock : kMismatch, part};
}

}  // namespace etmprof
