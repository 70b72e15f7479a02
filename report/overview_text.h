// The report, for a terminal.
#pragma once

#include "report/colours.h"
#include "report/overview.h"
#include "report/sampling.h"

namespace etmprof {

// `rows` is the length of each table.
std::string OverviewText(const Overview& overview, const BranchList& list, size_t rows,
                         const Colours& colours, const std::optional<Sampling>& sampling = {});
std::string AnnotationsText(const Overview& overview, bool as_source, const Colours& colours);

}  // namespace etmprof
