#pragma once

#include "symbolize/execution.h"
#include "symbolize/source_profile.h"

namespace etmprof {

// The share of execution, from 0 to 1, in code that was built with -fpseudo-probe-for-profiling.
double ShareWithProbes(const Execution& execution);

// The MD5 hashes of the names of the functions that have probes, inlined ones too.
std::vector<uint64_t> FunctionsWithProbes(const ElfFile& file);

// Counts the block probes of each function that ran, and gives every function in the profile the
// checksum by which clang knows that its probes are still the same.
void CountProbes(const Execution& execution, SourceProfile& profile);

}  // namespace etmprof
