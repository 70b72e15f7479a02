#include "report/inlined_functions.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "report/overview.h"

namespace etmprof {

namespace {

// With those of the scopes inside it.
std::vector<uint64_t> BytesExecutedByScope(const Execution& execution, const FunctionSymbol& symbol,
                                           const DebugFunction& function) {
  std::vector<uint64_t> bytes(function.scopes.size());
  for (const DebugFunction::Span& span : function.spans) {
    if (span.first >= symbol.address && span.first < symbol.end())
      AddTo(bytes[span.scope], execution.BytesExecuted(span.first, span.end));
  }
  for (size_t scope = bytes.size(); scope-- > 1;)
    AddTo(bytes[function.scopes[scope].parent], bytes[scope]);
  return bytes;
}

}  // namespace

std::vector<InlinedFunction> InlinedFunctionsOf(const Overview& overview) {
  std::vector<InlinedFunction> functions;
  std::map<std::tuple<size_t, std::string_view, uint32_t>, size_t> numbers;
  for (size_t index = 0; index < overview.functions.size(); ++index) {
    const Overview::Function& host = overview.functions[index];
    ExaminedBinary& binary = *overview.binaries[host.binary].examined;
    const DebugFunction* described = host.symbol ? binary.DebugFunctionOf(*host.symbol) : nullptr;
    if (!described) continue;
    const auto bytes = BytesExecutedByScope(*binary.execution, *host.symbol, *described);
    for (uint32_t i = 1; i < bytes.size(); ++i) {
      const DebugFunction::Scope& scope = described->scopes[i];
      if (!bytes[i] || scope.is_part || scope.name.empty()) continue;
      const auto [entry, is_new] =
          numbers.try_emplace({host.binary, scope.name, scope.declaration_line}, functions.size());
      if (is_new) functions.push_back({host.binary, scope.name, scope.declaration_line});
      functions[entry->second].copies.push_back({index, host.symbol, i});
      AddTo(functions[entry->second].bytes_executed, bytes[i]);
    }
  }
  std::ranges::stable_sort(functions, std::greater(), &InlinedFunction::bytes_executed);
  return functions;
}

}  // namespace etmprof
