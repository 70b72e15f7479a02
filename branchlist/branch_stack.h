#pragma once

#include <span>

#include "branchlist/branch_list.h"

namespace etmprof {

// An address in a section. Without a section, it is outside them all or unknown.
struct Place {
  Section* section = nullptr;
  uint64_t address = Branch::kOutside;
};

// A branch between two sections has a row in each: to outside in one, from outside in the other.
void CountBranch(const Place& from, const Place& to, uint64_t count);

// The same for a sampled one, whose events are those of `sample`.
void CountSampledBranch(const Place& from, const Place& to, SampledBranch sample, uint64_t count);

// One entry of a branch stack: the last few taken branches, as BRBE or LBR samples them.
struct StackedBranch {
  Place from;
  Place to;
};

// Counts the branches, newest first, and the straight runs between them. `instruction_size` is 0
// where it varies, and then no instructions are counted.
void CountBranchStack(std::span<const StackedBranch> stack, uint64_t count,
                      uint64_t instruction_size);

}  // namespace etmprof
