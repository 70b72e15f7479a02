#pragma once

#include <array>
#include <bit>
#include <optional>
#include <vector>

#include "binary/elf_file.h"
#include "branchlist/branch_list.h"
#include "resolve/block_graph.h"
#include "resolve/dense_table.h"

namespace etmprof {

// Turns one binary's paths into ranges and branches, by following their atoms through its blocks.
//
// A path counts only if all of it fits the code, so the result does not depend on how paths were
// grouped or in which order they came. So it is followed first, which leaves a trail of edges, and
// then the trail is counted. Edges become ranges and branches at the end.
//
// A block that long paths keep coming back to gets 256 strides, which each follow eight atoms.
class Walker {
 public:
  // Adds to `section`.
  Walker(BlockGraph& graph, Section& section) : graph_(graph), section_(section) {}

  // False if it does not fit.
  bool Walk(const Path& path, uint64_t count);
  // Moves the edges' counts to the section. Call once, after the last path.
  void Finish();

 private:
  // An indirect branch, to one of its targets.
  struct Jump {
    struct Key {
      uint64_t block, to;

      bool operator==(const Key&) const = default;
      uint64_t Hash() const { return ((block ^ std::rotl(to, 24)) * 0x9e3779b97f4a7c15) >> 32; }
    } key;
    uint64_t count = 0;
  };

  struct Stride {
    uint64_t count = 0;
    uint32_t end = BlockGraph::kNotLinked;
  };

  // The numbers of the edges, or of the strides, that a path has taken.
  struct Trail {
    std::vector<uint32_t> room;
    size_t size = 0;

    uint32_t* Reserve(size_t more) {
      if (room.size() < size + more) room.resize(2 * (size + more));
      return room.data() + size;
    }
  };

  // How far a path has been followed.
  struct Position {
    uint32_t reached;
    size_t atoms = 0;
  };

  Position Follow(const Path& path);
  void Step(uint64_t atoms, size_t size, Position& at);
  void TakeStrides(Bytes atoms, Position& at);
  uint32_t LinkStride(uint32_t block, uint8_t atoms);
  // Counts what a path has after its atoms. False if it does not fit.
  bool CountEnding(const Path& path, const Position& at, uint64_t count);
  void CountTrail(uint64_t count);
  void UnfoldStrides();

  BlockGraph& graph_;
  Section& section_;
  std::vector<uint64_t> counts_;  // By edge.
  DenseTable<Jump> jumps_;
  std::vector<Stride> strides_;
  // By block: its first stride if that is not negative, else a countdown to being given strides.
  std::vector<int32_t> first_stride_;
  Trail edge_trail_, stride_trail_;
};

// simpleperf's lists leave it to the binary whether code is A64 or A32.
inline PathSettings SettingsOn(Machine machine, const Path& path) {
  PathSettings settings = path.settings;
  if (settings.instruction_set == InstructionSet::kUnmarked)
    settings.instruction_set =
        machine == Machine::kArm ? InstructionSet::kA32 : InstructionSet::kA64;
  return settings;
}

// A walker for each of one binary's graphs.
class Walkers {
 public:
  Walkers(BlockGraphs& graphs, Section& section) : graphs_(graphs), section_(section) {}

  // `settings` stand for the path's own, which may leave the instruction set open.
  bool Walk(const Path& path, PathSettings settings, uint64_t count) {
    std::optional<Walker>& walker = walkers_[BlockGraph::Slot(settings)];
    return (walker ? *walker : walker.emplace(graphs_.For(settings), section_)).Walk(path, count);
  }

  void Finish() {
    for (std::optional<Walker>& walker : walkers_) {
      if (walker) walker->Finish();
    }
  }

 private:
  BlockGraphs& graphs_;
  Section& section_;
  std::array<std::optional<Walker>, BlockGraph::kSlots> walkers_;
};

}  // namespace etmprof
