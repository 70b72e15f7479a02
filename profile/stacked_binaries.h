#pragma once

#include "profile/format.h"
#include "symbolize/stacks/source_stacks.h"

namespace etmprof {

inline std::vector<StackedBinary> StackedBinaries(std::span<const Subject> subjects) {
  std::vector<StackedBinary> binaries;
  binaries.reserve(subjects.size());
  for (const Subject& subject : subjects)
    binaries.push_back({subject.section, subject.execution.get()});
  return binaries;
}

}  // namespace etmprof
