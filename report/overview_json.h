// The report, for programs. docs/report.md lists the keys.
#pragma once

#include "report/callers.h"
#include "report/overview.h"

namespace etmprof {

std::string OverviewJson(const Overview& overview, const BranchList& list,
                         std::span<const Callers> callers);

}  // namespace etmprof
