#pragma once

#include <string_view>
#include <vector>

#include "symbolize/dwarf/debug_info.h"

namespace etmprof {

struct Overview;

// A function that ran as a part of others.
struct InlinedFunction {
  struct Copy {
    size_t host;  // The function that it is in. This and `binary` are indexes in an overview.
    const FunctionSymbol* host_symbol;
    uint32_t scope;  // In the host's debug info.
  };

  size_t binary;
  std::string_view symbol;
  uint32_t declaration_line;
  std::vector<Copy> copies;  // Those that ran, from the busiest host on.
  uint64_t bytes_executed = 0;
};

// The busiest first. It reads the debug info of all that ran.
std::vector<InlinedFunction> InlinedFunctionsOf(const Overview& overview);

}  // namespace etmprof
