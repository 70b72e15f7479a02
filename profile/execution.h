#pragma once

#include <optional>
#include <vector>

#include "binary/symbols.h"
#include "branchlist/branch_list.h"

namespace etmprof {

// A section's counts at the addresses that the linker gave its binary.
struct Execution {
  // Neighbouring instructions that each ran `count` times.
  struct Run {
    ElfAddress first;
    ElfAddress end;
    uint64_t count;
  };
  // An end that is outside the binary, or unknown, is absent.
  struct Jump {
    std::optional<ElfAddress> from;
    std::optional<ElfAddress> to;
    uint64_t count;
  };

  std::vector<Run> runs;  // In order, with no overlap and no count of 0.
  std::vector<Jump> jumps;
};

// `section` has file offsets into `code`.
Execution ExecutionOf(const Section& section, const ElfFile& code, const Symbols& symbols);

}  // namespace etmprof
