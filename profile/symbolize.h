#pragma once

#include <vector>

#include "binary/finder.h"
#include "branchlist/branch_list.h"
#include "profile/source_profile.h"

namespace etmprof {

struct Symbolized {
  SourceProfile profile;
  // The share of the executed code that no function's debug info covers, from 0 to 1.
  double uncovered = 0;
  std::vector<std::string> problems;
};

// The section has file offsets, and the binary has both code and debug info.
// docs/llvm-profiles.md gives the rules.
Symbolized Symbolize(const Section& section, const Binary& binary);

}  // namespace etmprof
