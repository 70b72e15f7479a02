#include "symbolize/code/call_graph.h"

#include <llvm/Transforms/Utils/CodeLayout.h>

#include <set>

#include "io/printable.h"

namespace etmprof {

namespace {

void AddIfItRan(const FunctionSymbol& symbol, const Execution& execution,
                std::vector<CallGraph::Function>& functions) {
  CallGraph::Function function{&symbol};
  for (const Execution::Run& run : execution.RunsIn(symbol.address, symbol.end())) {
    const uint64_t bytes = std::min(run.end, symbol.end()) - std::max(run.first, symbol.address);
    function.bytes_covered += bytes;
    AddTo(function.bytes_executed, Times(bytes, run.count));
  }
  if (function.bytes_covered) functions.push_back(function);
}

}  // namespace

std::vector<CallGraph::Function> CallGraph::StubsOf(const Execution& execution) {
  std::vector<Function> stubs;
  for (const FunctionSymbol& symbol : execution.stubs().named())
    AddIfItRan(symbol, execution, stubs);
  for (Function& stub : stubs) stub.entries = execution.CountAt(stub.symbol->address);
  return stubs;
}

CallGraph::CallGraph(const Execution& execution) {
  for (const FunctionSymbol& symbol : execution.symbols().functions()) {
    const bool is_alias = !functions.empty() && functions.back().symbol->address == symbol.address;
    if (!is_alias && !execution.stubs().Contains(symbol.address))
      AddIfItRan(symbol, execution, functions);
  }

  const auto entered_at = [&](std::optional<ElfAddress> address) {
    const auto index = address ? IndexAt(*address) : std::nullopt;
    return index && functions[*index].symbol->address == address ? index : std::nullopt;
  };
  for (const auto& [from, to, count] : execution.jumps()) {
    if (!to) continue;
    if (const auto entered = entered_at(execution.stubs().PastLandingPad(*to)))
      AddTo(functions[*entered].entries, count);
    const auto callee = entered_at(execution.CalleeAt(*to).address);
    if (const auto caller = from && callee ? IndexAt(*from) : std::nullopt)
      calls.push_back({*caller, *callee, *from - functions[*caller].symbol->address, count});
  }
}

std::optional<size_t> CallGraph::IndexAt(ElfAddress address) const {
  const auto after = std::ranges::upper_bound(functions, address, {},
                                              [](const Function& f) { return f.symbol->address; });
  if (after == functions.begin() || address >= after[-1].symbol->end()) return std::nullopt;
  return after - functions.begin() - 1;
}

std::string CallGraph::SymbolOrder(const std::vector<uint64_t>& sizes) const {
  const auto bounded = [](uint64_t count) {
    return std::clamp<uint64_t>(count, 1, kLargestLayoutCount);
  };
  std::vector<uint64_t> counts, offsets;
  std::vector<llvm::codelayout::EdgeCount> edges;
  counts.reserve(functions.size());
  for (const Function& function : functions) counts.push_back(bounded(function.entries));
  for (const Call& call : calls) {
    edges.push_back({call.caller, call.callee, bounded(call.count)});
    offsets.push_back(std::min(call.offset, sizes[call.caller]));
  }
  std::string text;
  std::set<std::string_view> written;
  for (const uint64_t index :
       llvm::codelayout::computeCacheDirectedLayout(sizes, counts, edges, offsets)) {
    const std::string_view name = functions[index].symbol->name;
    if (written.insert(name).second) text += Printable(name) + "\n";
  }
  return text;
}

}  // namespace etmprof
