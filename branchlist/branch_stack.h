#pragma once

#include <span>

#include "branchlist/branch_list.h"

namespace etmprof {

// One entry of a branch stack: the last few taken branches, as BRBE or LBR samples them.
struct StackedBranch {
  struct End {
    Section* section = nullptr;
    uint64_t address = Branch::kOutside;  // Without a section: outside or unknown.
  };
  End from;
  End to;
};

// Counts the branches, newest first, and the straight runs between them. `instruction_size` is 0
// where it varies, and then no instructions are counted.
void CountBranchStack(std::span<const StackedBranch> stack, uint64_t count,
                      uint64_t instruction_size);

}  // namespace etmprof
