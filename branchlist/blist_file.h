// The .blist file. docs/branch-list-format.md describes it in full.
#pragma once

#include <string>

#include "branchlist/branch_list.h"
#include "io/bytes.h"

namespace etmprof {

// Whether a file that starts with these bytes is a .blist file, or the start of one.
bool IsBlist(Bytes start);

// The same counts always give the same bytes.
std::string SerializeBlist(const BranchList& list);

// Checks the whole file, but inflates only the sections that are wanted.
BranchList ParseBlist(Bytes file, const SectionFilter& wanted);

}  // namespace etmprof
