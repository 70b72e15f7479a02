// The report, for programs. docs/command-line.md lists the keys.
#pragma once

#include "report/callers.h"
#include "report/extras.h"
#include "report/overview.h"

namespace etmprof {

std::string OverviewJson(const Overview& overview, const BranchList& list,
                         std::span<const Callers> callers, const Extras& extras = {});

}  // namespace etmprof
