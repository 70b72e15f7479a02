// The report, for programs and for a browser. docs/report.md lists the keys.
#pragma once

#include "report/overview.h"

namespace etmprof {

std::string OverviewJson(const Overview& overview, const BranchList& list);

// One page that holds the same JSON and all that it needs to show it.
std::string OverviewHtml(const Overview& overview, const BranchList& list);

}  // namespace etmprof
