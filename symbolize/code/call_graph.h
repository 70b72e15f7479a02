#pragma once

#include "symbolize/code/execution.h"

namespace etmprof {

// LLVM's layout code adds counts up, and must not see them wrap.
inline constexpr uint64_t kLargestLayoutCount = uint64_t{1} << 48;

// The functions that ran, by their symbols, and the calls between them. It needs no debug info.
struct CallGraph {
  struct Function {
    const FunctionSymbol* symbol;
    uint64_t bytes_executed = 0;
    uint64_t bytes_covered = 0;
    uint64_t entries = 0;
  };
  struct Call {
    size_t caller;
    size_t callee;
    uint64_t offset;  // In the caller.
    uint64_t count;
  };

  explicit CallGraph(const Execution& execution);

  // The named stubs that ran, which are no part of the graph.
  static std::vector<Function> StubsOf(const Execution& execution);

  // Of the function that the address is in, if it ran.
  std::optional<size_t> IndexAt(ElfAddress address) const;

  // A name on each line, in the order of LLVM's cache-directed sort for functions of these sizes.
  std::string SymbolOrder(const std::vector<uint64_t>& sizes) const;

  std::vector<Function> functions;  // By address.
  std::vector<Call> calls;          // Tail calls too, and past the linker's stubs.
};

}  // namespace etmprof
