#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "binary/finder.h"
#include "branchlist/branch_list.h"
#include "resolve/block_graph.h"

namespace etmprof {

// The code of a section's binary by that section's kind of address, if the finder has it.
std::optional<Code> FindCode(BinaryFinder& finder, const SectionLabel& label);

// Turns the section's paths into ranges and branches, exactly as decoding with the code does.
void ResolvePaths(Section& section, const Code& code);

// Resolves one input after another. A fleet's lists run through the same code, so it keeps the
// blocks that it has decoded. Safe to use from several threads.
class Resolver {
 public:
  explicit Resolver(BinaryFinder& finder) : finder_(finder) {}

  // Turns the paths of each binary that is found into ranges and branches, at its file offsets.
  // Throws if a binary is not the code that ran.
  BranchList Resolve(BranchList list);

 private:
  void ResolveIfFound(Section& section);
  // A graph grows as it is walked, so a thread has one to itself until it gives it back.
  std::unique_ptr<BlockGraphs> Borrow(const ElfFile& file);
  void GiveBack(const ElfFile& file, std::unique_ptr<BlockGraphs> graphs);

  BinaryFinder& finder_;
  std::mutex mutex_;
  std::multimap<const ElfFile*, std::unique_ptr<BlockGraphs>> idle_;
  size_t idle_blocks_ = 0;
};

}  // namespace etmprof
