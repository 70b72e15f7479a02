#pragma once

#include <optional>
#include <vector>

#include "branchlist/branch_list.h"

namespace etmprof {

struct GradedLoss {
  LossInfo cause;  // With the severity that it has in this list.
  uint64_t count;
  // Set where a cause that is normally a note took so much that it is a warning. From 0 to 1.
  std::optional<double> large_share;
};

// All that the recordings had, whether they were counted, lost or filtered out.
uint64_t PathsIn(const BranchList& list);

// From 0 to 1, or 0 if nothing says how much was lost.
double ShareOfLoss(const LossInfo& cause, uint64_t count, const BranchList& list);

// The list's causes of loss, in the table's order.
std::vector<GradedLoss> GradedLosses(const BranchList& list);

}  // namespace etmprof
