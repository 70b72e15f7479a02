#pragma once

#include "binary/finder.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// Counted or sampled.
Counts<Branch> TakenBranches(const Section& section);

// How much of a binary's trace fits its code.
struct Fit {
  uint64_t fitting;
  uint64_t mismatch;

  static Fit OfPaths(const Section& section);
  // Samples have no paths to walk, but each of their branches must start at a branch.
  static Fit OfBranches(const Section& section, const ElfFile& file);
  Fit operator-(const Fit& other) const {
    return {fitting - other.fitting, mismatch - other.mismatch};
  }
};

// A few paths mismatch in any long trace, from damage. In another build of the code, most do. These
// are shares of the paths as they ran, so that a recording's length makes no difference.
inline constexpr double kMostMismatches = 0.1;
// The kernel patches itself, and no table lists all the ways: kprobes, for one.
inline constexpr double kMostMismatchesWithPatches = 0.25, kMostMismatchesWithoutPatches = 0.75;

// Throws if so much does not fit that the code cannot be what ran.
void RequireRightCode(const SectionLabel& label, Fit fit, double most_mismatches,
                      BinaryFinder& finder);
// For code that was taken as the file has it.
void RequireRightCode(const SectionLabel& label, Fit fit, BinaryFinder& finder);
// The same for all that was walked while one recording was decoded.
void RequireRightCode(const BranchList& decoded, BinaryFinder& finder);

}  // namespace etmprof
