#pragma once

#include "binary/finder.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// The code of a section's binary by that section's kind of address, if the finder has it.
std::optional<Code> FindCode(BinaryFinder& finder, const SectionLabel& label);

// Turns the section's paths into ranges and branches, exactly as decoding with the code does.
void ResolvePaths(Section& section, const Code& code, Machine machine = Machine::kAarch64);

// Does all that can be done now for each section whose binary is found: splits an APK's into its
// libraries, converts other kinds of address to file offsets, resolves paths, and adopts the
// binary's build id if there was none.
BranchList Resolve(BranchList list, BinaryFinder& finder);

}  // namespace etmprof
