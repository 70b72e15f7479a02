#pragma once

#include <string>

#include "branchlist/branch_list.h"

namespace etmprof {

// Every count, as text.
std::string Dump(const BranchList& list);

}  // namespace etmprof
