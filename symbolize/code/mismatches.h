#pragma once

#include "binary/finder.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// The functions in which most of the paths that did not fit started, as "name (count), …". The
// section has file offsets. Empty if the binary names none of them.
std::string MostMismatchFunctions(const Section& section, const Binary& binary);

}  // namespace etmprof
