#pragma once

#include "binary/finder.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// How much of a binary's trace fits its code.
struct Fit {
  uint64_t fitting;
  uint64_t misfit;

  static Fit OfPaths(const Section& section);
  // Branch stacks have no paths to walk, but each of their branches must start at a branch.
  static Fit OfBranches(const Section& section, const ElfFile& file);
  Fit operator-(const Fit& other) const { return {fitting - other.fitting, misfit - other.misfit}; }
};

// Throws if so much does not fit that the code cannot be what ran.
void RequireRightCode(const Section& section, Fit fit, BinaryFinder& finder);
// The same for all that was walked while one recording was decoded.
void RequireRightCode(const BranchList& decoded, BinaryFinder& finder);

}  // namespace etmprof
