// What keeps a sum from being silently wrong or empty. Each command calls those that it needs.
#pragma once

#include <string>
#include <vector>

#include "pipeline/pipeline.h"

namespace etmprof {

// The sum of a pipeline's inputs as one list, for a command that stores nothing. It has passed
// CheckCounts().
BranchList CheckedCounts(Pipeline& pipeline);

// Shows the sum to the observer, and fails if no input is left.
void ReportSum(const BranchList& sum, Pipeline& pipeline);
// That, and fails if no trace is left. Warns of what was asked for and is not there.
void CheckCounts(const BranchList& sum, Pipeline& pipeline);
// The same for a sum that keeps unresolved paths. A part of a larger merge may be empty.
void CheckList(const StoredList& sum, Pipeline& pipeline);

// For a sum whose unresolved paths were lost.
void RequireEveryBinary(const BranchList& sum, BinaryFinder& finder);

// Says which binaries an output leaves out. Fails if it has none, or if the request demands all.
void ReportRefusals(const std::vector<std::string>& refusals, size_t accepted,
                    const Request& request, const Observer& observer);

}  // namespace etmprof
