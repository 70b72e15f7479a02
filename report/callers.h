#pragma once

#include "report/colours.h"
#include "report/stack_totals.h"

namespace etmprof {

// One function, with those that call it and those that it calls.
struct Callers {
  struct Function {
    std::string name;
    std::string symbol;            // Empty if it has none.
    std::optional<size_t> binary;  // In the overview.
    // For a caller or callee, these two are what passes between it and the function.
    uint64_t calls = 0;
    std::optional<uint64_t> inclusive;  // Instructions, with those of callees. It needs stacks.
  };

  Function function;
  uint64_t instructions = 0;               // Its own.
  std::vector<Function> callers, callees;  // The largest first.
};

// From the flat counts. `function` is an index in the overview.
Callers FlatCallers(const Overview& overview, size_t function);
// `function` is an index in the tree.
Callers CallersInStacks(const StackTotals& stacks, size_t function);

std::string CallersText(std::span<const Callers> all, const Overview& overview, size_t rows,
                        const Colours& colours);

}  // namespace etmprof
