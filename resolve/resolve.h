#pragma once

#include "binary/finder.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// The code of a section's binary by that section's kind of address, if the finder has it.
std::optional<Code> FindCode(BinaryFinder& finder, const SectionLabel& label);

// Turns the section's paths into ranges and branches, exactly as decoding with the code does.
void ResolvePaths(Section& section, const Code& code, Machine machine = Machine::kAarch64);

// Turns the paths of each binary that is found into ranges and branches, at its file offsets.
// Throws if a binary is not the code that ran.
BranchList Resolve(BranchList list, BinaryFinder& finder);

}  // namespace etmprof
