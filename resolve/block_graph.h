#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "binary/code.h"
#include "binary/instruction.h"
#include "branchlist/path.h"
#include "resolve/dense_table.h"

namespace etmprof {

// Instructions that run one after another, up to one that makes an atom.
struct Block {
  uint64_t start;  // Bit 0 is set in Thumb code.
  uint64_t last;   // Of the instruction that makes the atom, or the end of the code.
  uint32_t instructions;
  Instruction exit;  // Plain if the code ends first.
  uint32_t index = 0;

  uint64_t first() const { return start & ~1ULL; }
  uint64_t after() const { return last + exit.size + (start & 1); }
  // A Neoverse N1, for one, traces an unconditional branch to the next instruction as not taken.
  bool IsTakenEitherWay() const {
    return exit.kind == Instruction::Kind::kDirect && !exit.is_conditional &&
           exit.target == after();
  }
};

// One binary's blocks, and where each atom leads from them. It holds no counts. Code is decoded
// once, on first use, and after that an atom costs one lookup.
class BlockGraph {
 public:
  // An edge leads to a block's index or to one of these.
  enum Stop : uint32_t {
    kImpossible = UINT32_MAX - 4,
    kIndirectTarget,
    kReturnFromException,
    kOutsideCode,
    kNotLinked,
  };
  static bool IsBlock(uint32_t end) { return end < kImpossible; }
  static uint32_t EdgeOf(uint32_t block, bool taken) { return 2 * block + taken; }

  // Serves the paths whose settings have the same Slot().
  BlockGraph(const Code& code, PathSettings settings) : code_(code), settings_(settings) {}
  static constexpr size_t kSlots = 4;
  static size_t Slot(PathSettings settings) {
    return (settings.instruction_set != InstructionSet::kA64) + 2 * settings.waits_make_atoms;
  }

  const Code& code() const { return code_; }
  size_t size() const { return nodes_.entries().size(); }
  uint32_t IndexOf(uint64_t start);
  uint32_t EndOf(uint32_t edge) { return ends_[edge] == kNotLinked ? Link(edge) : ends_[edge]; }

  Block BlockOf(uint32_t index) const {
    const Node& node = nodes_.entries()[index];
    const uint64_t last = (node.key.address & ~1ULL) + node.length;
    return {node.key.address,
            last,
            node.instructions,
            {node.kind, node.is_conditional, node.is_call, node.exit_size, last + node.distance},
            index};
  }
  Block BlockAt(uint64_t start) { return BlockOf(IndexOf(start)); }
  // The same, but quicker, for the `start` that an atom leads to from `block`.
  Block BlockAfter(const Block& block, bool taken, uint64_t start) {
    const uint32_t known = ends_[EdgeOf(block.index, taken)];
    return BlockOf(IsBlock(known) ? known : IndexOf(start));
  }
  // Stops early, with a plain exit, on reaching `limit`.
  Block Decode(uint64_t start, uint64_t limit) const;

 private:
  struct Start {
    uint64_t address;

    bool operator==(const Start&) const = default;
    // Neighbouring blocks get neighbouring slots.
    uint64_t Hash() const { return ((address >> 6) * 0x9e3779b97f4a7c15 >> 32) + (address >> 2); }
  };

  // A block, packed.
  struct Node {
    Start key;
    uint32_t length;  // To its last instruction.
    uint32_t instructions;
    int32_t distance;  // From its last instruction to the target.
    Instruction::Kind kind;
    bool is_conditional;
    bool is_call;
    uint8_t exit_size;
  };

  uint32_t Link(uint32_t edge);
  uint32_t FindEnd(uint32_t edge);

  const Code& code_;
  const PathSettings settings_;
  DenseTable<Node> nodes_;
  std::vector<uint32_t> ends_;  // By edge.
};

// A graph for each kind of path that one binary turns out to have.
class BlockGraphs {
 public:
  explicit BlockGraphs(Code code) : code_(std::move(code)) {}
  BlockGraphs(const BlockGraphs&) = delete;

  BlockGraph& For(PathSettings settings) {
    std::optional<BlockGraph>& graph = graphs_[BlockGraph::Slot(settings)];
    return graph ? *graph : graph.emplace(code_, settings);
  }
  size_t blocks() const {
    size_t blocks = 0;
    for (const std::optional<BlockGraph>& graph : graphs_) blocks += graph ? graph->size() : 0;
    return blocks;
  }

 private:
  const Code code_;
  std::array<std::optional<BlockGraph>, BlockGraph::kSlots> graphs_;
};

}  // namespace etmprof
