// A record of pseudo-probes names its function only by a hash, and gives offsets from its start.
// The linker keeps the records of code that it drops or overrides, and two functions may have one
// name. So each function that ran gets the record of its name that fits its code best.

#pragma once

#include <llvm/MC/MCPseudoProbe.h>

#include <vector>

#include "symbolize/code/execution.h"

namespace etmprof {

struct ProbedFunction {
  ElfAddress first, end;
  std::vector<std::pair<const llvm::MCDecodedPseudoProbe*, ElfAddress>> probes;
};

// In the order of their addresses. The probes are the decoder's.
std::vector<ProbedFunction> PlaceProbes(const Execution& execution,
                                        llvm::MCPseudoProbeDecoder& decoder);

}  // namespace etmprof
