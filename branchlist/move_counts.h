#pragma once

#include <functional>

#include "branchlist/branch_stack.h"

namespace etmprof {

// Moves each count to the place of its addresses, which may be in `from` itself. A range or path
// that has no place is a misfit.
void MoveCounts(Section& from, const std::function<Place(uint64_t)>& place_of);

}  // namespace etmprof
