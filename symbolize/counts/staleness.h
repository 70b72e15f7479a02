// How much of a profile a compiler can still apply.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "symbolize/counts/function_shapes.h"

namespace etmprof {

enum class Verdict { kApplies, kEdited, kOtherPath, kNoProbes, kGone };

struct Staleness {
  struct Function {
    std::string name;
    Verdict verdict;
    double share;
  };

  std::vector<Function> functions;  // Those that do not apply, heaviest first.

  // Of the profile's weight, from 0 to 1.
  double ShareOf(Verdict verdict) const;
};

// Counts are weighed as in clang's -report-profile-staleness (SampleProfileMatcher.cpp): a function
// that does not apply takes with it all that was inlined into it. `builds` has each binary's
// shapes.
Staleness MeasureStaleness(SourceProfile profile, std::span<const FunctionShapes> builds);

}  // namespace etmprof
