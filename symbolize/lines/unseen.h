#pragma once

#include <span>
#include <string>

#include "symbolize/code/execution.h"

namespace etmprof {

struct CoveredBinary {
  const Section* section;
  const Execution* execution;
};

// Says what is missing from those binaries' trace, so that a count of 0 means only "not seen".
// Empty if nothing is.
std::string NoteOnUnseen(const BranchList& list, std::span<const CoveredBinary> binaries);

}  // namespace etmprof
