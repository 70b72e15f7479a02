#pragma once

#include "symbolize/stacks/source_stacks.h"

namespace etmprof {

// Calling contexts by function. An inlined function is a frame like any other, but has no calls.
struct CallTree {
  static constexpr uint32_t kNoParent = SourceStacks::kNoParent;

  using Function = SourceStacks::Function;
  struct Node {
    uint32_t parent;  // It comes earlier.
    uint32_t function;
    uint64_t instructions = 0;  // Its own.
    uint64_t calls = 0;
  };

  // The binaries must outlive it. Its symbols are their executions'.
  explicit CallTree(std::span<const StackedBinary> binaries);

  std::vector<Function> functions;
  std::vector<Node> nodes;
  std::vector<std::string> problems;
};

}  // namespace etmprof
