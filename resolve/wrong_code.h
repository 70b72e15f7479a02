#pragma once

#include "binary/finder.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// Throws if so much of the section does not fit its binary that the code cannot be what ran.
void RequireRightCode(const Section& section, BinaryFinder& finder);

}  // namespace etmprof
