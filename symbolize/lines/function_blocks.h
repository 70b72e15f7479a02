#pragma once

#include <vector>

#include "symbolize/code/execution.h"
#include "symbolize/dwarf/debug_info.h"

namespace etmprof {

// One function's code, cut where control enters or leaves, with how often it went each way.
struct FunctionBlocks {
  struct Placed {
    ElfAddress address;
    const DebugFunction::Span* span;
    Instruction instruction;
    uint32_t block = 0;
    // It is a call, a conditional branch, a return or a store. No compiler runs those on the chance
    // that they are needed.
    bool has_effect = false;
  };
  struct Edge {
    uint32_t from;
    uint64_t count;
  };
  struct Block {
    uint32_t first, end;  // In `code`.
    uint64_t count;
    std::vector<Edge> arrivals;  // With those that were never taken.

    // From outside the function.
    uint64_t Entries() const;
  };

  FunctionBlocks(const DebugFunction& function, const Execution& execution);

  const Placed& LastOf(uint32_t block) const { return code[blocks[block].end - 1]; }
  // Null if no instruction starts there.
  const Placed* At(ElfAddress address) const;

  std::vector<Placed> code;
  std::vector<Block> blocks;
};

}  // namespace etmprof
