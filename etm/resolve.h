#pragma once

#include "binary/finder.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// The code of a section's binary by that section's kind of address, if the finder has it.
std::optional<Code> FindCode(BinaryFinder& finder, const SectionLabel& label);

// Turns the section's paths into ranges and branches, exactly as decoding with the code does.
void ResolvePaths(Section& section, const Code& code);

// Does all that can be done now for each section whose binary is found: resolves its paths, gives
// it the binary's build id if it had none, and converts its addresses to file offsets.
BranchList Resolve(BranchList list, BinaryFinder& finder);

}  // namespace etmprof
