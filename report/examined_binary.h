#pragma once

#include <map>

#include "symbolize/code/call_graph.h"
#include "symbolize/dwarf/debug_info.h"
#include "symbolize/lines/line_counts.h"

namespace etmprof {

// A section, with all that its binary can tell about it.
class ExaminedBinary {
 public:
  // Each section that has trace, the busiest first. The list must outlive the result.
  static std::vector<std::unique_ptr<ExaminedBinary>> AllIn(const BranchList& list,
                                                            BinaryFinder& finder);

  ExaminedBinary(const Section& section, BinaryFinder& finder);

  // Calls `take(function, instructions)` for each one that ran, and with null for any other code.
  // Where symbols overlap, an instruction is in the one that starts last.
  void ForEachFunction(const std::function<void(const CallGraph::Function*, uint64_t)>& take) const;
  std::string FileName() const;
  // Null where there is none, or where it cannot be read, which then is the `problem`.
  DebugInfo* debug_info();
  // Null if it has no debug info.
  const DebugFunction* DebugFunctionOf(const FunctionSymbol& symbol);
  const LineCounts& LineCountsOf(const DebugFunction& function);
  // All the names of its code, its own among them. None for an entry of the PLT.
  std::span<const FunctionSymbol> AliasesOf(const FunctionSymbol& symbol) const;

  const Section& section;
  uint64_t instructions;
  std::string problem;  // Why the next two are absent, or their counts partial.
  std::optional<Execution> execution;
  std::optional<CallGraph> graph;

 private:
  // Executed, from `first` up to `end`. Where their length is not known (x86), each byte is one.
  uint64_t InstructionsIn(ElfAddress first, ElfAddress end) const;

  const BinaryFinder& finder_;
  std::vector<CallGraph::Function> stubs_;
  bool has_tried_debug_info_ = false;
  std::optional<DebugInfo> debug_info_;
  std::optional<LineTable> line_table_;
  std::map<const DebugFunction*, LineCounts> line_counts_;
};

}  // namespace etmprof
