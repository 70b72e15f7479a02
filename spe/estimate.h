#pragma once

#include "binary/code.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// Adds to a section's ranges and branches an estimate from its sampled branches, which stay. Those
// that do not fit the AArch64 code are counted as lost.
void EstimateCounts(Section& section, const Code& code);

}  // namespace etmprof
