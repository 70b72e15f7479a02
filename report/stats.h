#pragma once

#include "report/summary.h"

namespace etmprof {

// What the summary says, as JSON. docs/command-line.md lists the keys.
std::string StatsJson(const BranchList& list, const InputCounts& inputs);

}  // namespace etmprof
