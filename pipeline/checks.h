#pragma once

#include "pipeline/binary_filter.h"
#include "pipeline/observer.h"
#include "pipeline/request.h"

namespace etmprof {

// What keeps a sum from being silently wrong or empty. Each Require throws if it does not hold.

void RequireInputs(const InputCounts& inputs);
void RequireTrace(const BranchList& sum, const InputCounts& counts, const Request& request,
                  const BinaryFilter& filter);
// A build system's files were declared to be used, and nobody would see a warning again.
void RequireDeclaredBuilds(const BranchList& sum, BinaryFinder& finder);
// For a sum whose unresolved paths were lost.
void RequireEveryBinary(const BranchList& sum, BinaryFinder& finder);

void ReportMisfits(const BranchList& sum, BinaryFinder& finder, const Observer& observer);
// For a sum that keeps unresolved paths. Fails if the request demands every binary.
void ReportMissingBinaries(const BranchList& sum, const Request& request, BinaryFilter& filter,
                           BinaryFinder& finder, const Observer& observer);
// For a request that keeps stacks. Fails if there are none and it demands every binary.
void ReportMissingStacks(const BranchList& sum, const Request& request, const Observer& observer);
// Says which binaries an output leaves out. Fails if it has none, or if the request demands all.
void ReportRefusals(const std::vector<std::string>& refusals, size_t accepted,
                    const Request& request, const Observer& observer);

}  // namespace etmprof
