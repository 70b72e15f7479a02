#pragma once

#include "binary/finder.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// Moves a section's paths to the kind of address that simpleperf's lists have. Throws if the
// section has more than paths, or if that takes a binary that is not found.
void ToSimpleperfAddresses(Section& section, BinaryFinder& finder);

}  // namespace etmprof
