#pragma once

#include <string>
#include <vector>

#include "symbolize/debug_files.h"

namespace etmprof {

struct Build {
  std::shared_ptr<const ElfFile> binary;
  DebugFiles debug_files;
};

// How much of a profile is still about code that exists.
struct Staleness {
  double matching_share = 0;
  std::vector<std::pair<std::string, double>> gone;  // Functions and their shares, largest first.
};

// `profile` is an LLVM sample profile. A function's weight is the sum of its lines' counts,
// wherever it was inlined, and it matches if some binary has a function of that name, inlined or
// not.
Staleness MeasureStaleness(Bytes profile, std::span<const Build> builds);

}  // namespace etmprof
