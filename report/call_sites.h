#pragma once

#include <optional>
#include <vector>

#include "symbolize/code/execution.h"

namespace etmprof {

struct Overview;

// The calls from one instruction to one target, tail calls included. Functions are indexes into an
// overview's.
struct CallSite {
  size_t caller;
  ElfAddress address;
  bool is_indirect;
  uint64_t count;
  // Absent if it is unknown: a section does not say where in another binary a branch led.
  std::optional<size_t> callee;
  std::optional<ElfAddress> target;  // Of a callee in the same binary.
  std::string_view import;           // Of one in another, if the linker named it.
  std::optional<size_t> stub;        // What the call went through on its way.
};

// By binary and address. A call of an import is matched by name to the function that was entered.
std::vector<CallSite> CallSitesOf(const Overview& overview);

// How often the function went round a loop that starts at its first instruction, which is no call.
uint64_t LoopsToEntry(const Execution& execution, const FunctionSymbol& function);

}  // namespace etmprof
