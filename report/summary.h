#pragma once

#include <string>

#include "branchlist/branch_list.h"
#include "branchlist/input_counts.h"

namespace etmprof {

inline constexpr std::string_view kEstimateNote =
    "These counts are estimates, since some are from samples.\n";

inline constexpr std::string_view kEmulatedNote =
    "Counts are from emulation under QEMU, which says nothing of time.\n";

// What was read, what was found in each binary, and what was lost and why.
std::string Summary(const BranchList& list, const InputCounts& inputs);

// Each cause with its next step, or that there is none.
std::string LossText(const BranchList& list);

}  // namespace etmprof
