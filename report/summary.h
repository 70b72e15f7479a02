#pragma once

#include <string>

#include "branchlist/branch_list.h"

namespace etmprof {

struct InputCounts {
  size_t read = 0;
  size_t duplicates = 0;
  std::vector<std::pair<std::string, std::string>> skipped;  // Each one's name and cause.
};

// What was read, what was found in each binary, and what was lost and why.
std::string Summary(const BranchList& list, const InputCounts& inputs);

// Each cause with its next step, or that there is none.
std::string LossText(const Losses& losses);

}  // namespace etmprof
