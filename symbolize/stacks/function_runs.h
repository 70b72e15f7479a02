#pragma once

#include <vector>

#include "symbolize/code/execution.h"

namespace etmprof {

// What one compiled function ran under one chain of calls.
struct FunctionRun {
  static constexpr uint32_t kNoCaller = UINT32_MAX;

  const FunctionSymbol* function;  // For a cold part, the function that it is part of.
  uint32_t caller = kNoCaller;     // None if it was not called from this binary, or not surely.
  ElfAddress site;                 // The call or the tail call.
  Counts<Range> ranges;
  uint64_t entries = 0;
  Counts<Branch> calls;  // Those that it made.
  std::vector<uint32_t> callees;
};

// Divides a section's contexts by function. Unlike on a stack, a tail call keeps its caller, as
// the compiler sees it.
std::vector<FunctionRun> FunctionRunsOf(const Section& section, const Execution& execution);

}  // namespace etmprof
