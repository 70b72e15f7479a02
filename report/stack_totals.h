#pragma once

#include "report/overview.h"
#include "symbolize/stacks/call_tree.h"

namespace etmprof {

// A call tree, with its sums for each function and for each caller of each function. An inclusive
// count has the instructions of callees too, each once however deep a recursion was.
struct StackTotals {
  struct Function {
    std::optional<size_t> binary;  // These two are indexes in the overview.
    std::optional<size_t> flat;    // Absent if it has no symbol, as when it was always inlined.
    uint64_t own = 0, inclusive = 0, calls = 0;
  };
  struct Edge {
    uint32_t caller, callee;
    uint64_t inclusive = 0, calls = 0;
  };

  explicit StackTotals(const Overview& overview);

  CallTree tree;
  std::vector<uint64_t> inclusive;  // Of each of the tree's nodes.
  std::vector<Function> functions;  // In the order of the tree's.
  std::vector<Edge> edges;
  uint64_t instructions = 0;
};

}  // namespace etmprof
