// The functions that a flag names: those with exactly that name or alias if there are any, and
// otherwise those that have it in their name.

#pragma once

#include <string>
#include <vector>

#include "report/inlined_functions.h"
#include "report/stack_totals.h"

namespace etmprof {

// Each has the busiest first.
struct NamedFunctions {
  std::vector<size_t> functions;  // Indexes in the overview.
  std::vector<InlinedFunction> inlined;
};

// When to look for them, which reads the debug info of all that ran.
enum class InlinedCopies { kAlways, kIfNoSymbol };

// Throws if there is none.
NamedFunctions FunctionsNamed(const Overview& overview, const std::string& name,
                              InlinedCopies wanted);

// Indexes in the tree, the busiest first.
std::vector<size_t> FramesNamed(const Overview& overview, const StackTotals& stacks,
                                const std::string& name);

}  // namespace etmprof
