#pragma once

#include <optional>

#include "binary/code.h"
#include "binary/instruction.h"
#include "branchlist/branch_list.h"
#include "resolve/dense_table.h"

namespace etmprof {

// Turns one binary's paths into ranges and branches, by following their atoms through its code.
//
// Code is decoded once, on first use, into blocks that each end where an atom is due. A block has
// two edges, not taken and taken, so an atom costs one lookup. A block that long paths keep coming
// back to also gets 256 strides, edges that each follow eight atoms at once.
//
// A path counts only if all of it fits the code, so the result does not depend on how paths were
// grouped or in which order they came.
class Walker {
 public:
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

  // Serves the paths whose settings have the same Slot(). Adds to `section`.
  Walker(const Code& code, PathSettings settings, Section& section);
  static constexpr size_t kSlots = 4;
  static size_t Slot(PathSettings settings) {
    return (settings.instruction_set != InstructionSet::kA64) + 2 * settings.waits_make_atoms;
  }

  void Walk(const Path& path, uint64_t count);

  // Moves the blocks' counts to the section. Call once, after the last path.
  void Finish();

  Block BlockAt(uint64_t start) { return BlockOf(IndexOf(start)); }
  // The same, but quicker, for the `start` that an atom leads to from `block`.
  Block BlockAfter(const Block& block, bool taken, uint64_t start) {
    const uint32_t known = steps_[2 * block.index + taken].leads_to;
    return BlockOf(known < kImpossible ? known : IndexOf(start));
  }

 private:
  // An edge leads to a block's index or to one of these.
  enum Stop : uint32_t {
    kImpossible = UINT32_MAX - 4,
    kIndirectTarget,
    kReturnFromException,
    kOutsideCode,
    kNotLinked,
  };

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
  // An indirect branch, to one of its targets.
  struct Jump {
    struct Key {
      uint64_t block, to;

      bool operator==(const Key&) const = default;
      uint64_t Hash() const { return ((block ^ std::rotl(to, 24)) * 0x9e3779b97f4a7c15) >> 32; }
    } key;
    uint64_t count = 0;
  };
  // A path is counted as it is followed, and taken back if it turns out not to fit. So a count is
  // wide enough that it need not saturate, which could not be undone.
  struct Edge {
    uint64_t low = 0;
    uint32_t high = 0;
    uint32_t leads_to = kNotLinked;

    __uint128_t count() const { return __uint128_t{high} << 64 | low; }
    void Add(__uint128_t amount) {
      const __uint128_t sum = count() + amount;
      low = sum;
      high = sum >> 64;
    }
  };
  // How far a path has been followed.
  struct Position {
    uint32_t reached;
    uint32_t last_block = 0;
    size_t atoms = 0;
  };

  uint32_t IndexOf(uint64_t start);
  Block BlockOf(uint32_t index) {
    const Node& node = nodes_.entries()[index];
    const uint64_t last = (node.key.address & ~1ULL) + node.length;
    return {node.key.address,
            last,
            node.instructions,
            {node.kind, node.is_conditional, node.is_call, node.exit_size, last + node.distance},
            index};
  }
  // Stops early, with a plain exit, on reaching `limit`.
  Block Decode(uint64_t start, uint64_t limit) const;
  uint32_t Link(uint32_t edge);
  uint32_t LinkStride(uint32_t block, uint32_t stride);
  // These add `count` to the edges that they follow.
  Position Follow(const Path& path, __uint128_t count);
  void Step(uint64_t atoms, size_t size, __uint128_t count, Position& at);
  void Stride(Bytes atoms, __uint128_t count, Position& at);
  void UnfoldStrides();
  // Counts what a path has after its atoms. False if it does not fit.
  bool CountEnding(const Path& path, const Position& at, uint64_t count);

  const Code& code_;
  const PathSettings settings_;
  Section& section_;
  DenseTable<Node> nodes_;
  std::vector<Edge> steps_;  // At twice the block's index, plus one if taken.
  DenseTable<Jump> jumps_;
  std::vector<Edge> strides_;
  // By block: its first stride if that is not negative, else a countdown to being given strides.
  std::vector<int32_t> first_stride_;
};

// A walker for each kind of path that one binary turns out to have.
class Walkers {
 public:
  Walkers(const Code& code, Section& section) : code_(code), section_(section) {}

  Walker& For(PathSettings settings) {
    std::optional<Walker>& walker = walkers_[Walker::Slot(settings)];
    return walker ? *walker : walker.emplace(code_, settings, section_);
  }

  void Finish() {
    for (std::optional<Walker>& walker : walkers_) {
      if (walker) walker->Finish();
    }
  }

 private:
  const Code& code_;
  Section& section_;
  std::array<std::optional<Walker>, Walker::kSlots> walkers_;
};

}  // namespace etmprof
