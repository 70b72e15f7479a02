#pragma once

#include "report/json.h"
#include "report/overview.h"

namespace etmprof {

Json LossesJson(const BranchList& list);

// What `--json` and the page both have: totals, losses, binaries and the working set.
Json SummaryJson(const Overview& overview, const BranchList& list);

}  // namespace etmprof
