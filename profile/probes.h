#pragma once

#include "profile/execution.h"
#include "profile/source_profile.h"

namespace etmprof {

// Whether it was built with -fpseudo-probe-for-profiling.
bool HasProbes(const ElfFile& file);

// Counts the block probes of each function that ran, and gives every function in the profile the
// checksum by which clang knows that its probes are still the same.
void CountProbes(const Execution& execution, SourceProfile& profile);

}  // namespace etmprof
