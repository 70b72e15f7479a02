#pragma once

#include <functional>

#include "branchlist/branch_list.h"

namespace etmprof {

// Where an address of one section goes in another. Without a section, it is outside them all.
struct Place {
  Section* section = nullptr;
  uint64_t address = Branch::kOutside;
};

// Moves each count to the place of its addresses, which may be in `from` itself. A range or path
// that has no place is a misfit.
void MoveCounts(Section& from, const std::function<Place(uint64_t)>& place_of);

}  // namespace etmprof
