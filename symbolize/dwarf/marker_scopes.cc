#include "symbolize/dwarf/marker_scopes.h"

#include <iterator>
#include <utility>

namespace etmprof {

MarkerScopes::MarkerScopes(const DebugFunction& function) {
  const auto source_of = [&](uint32_t index) -> SourceFunction& {
    const DebugFunction::Scope& scope = function.scopes[index];
    return functions_[{scope.declaration_file, scope.declaration_line}];
  };
  for (uint32_t index = 0; index < function.scopes.size(); ++index) {
    if (const auto entry = function.scopes[index].entry) source_of(index).copies[*entry] = index;
  }
  for (const DebugFunction::Span& span : function.spans) {
    uint32_t line = span.line;
    for (uint32_t index = span.scope;; index = function.scopes[index].parent) {
      SourceFunction& source = source_of(index);
      source.lines.insert(std::exchange(line, function.scopes[index].call_line));
      source.copies.insert({{span.first, index}, {span.end, index}});
      if (index == 0) break;
    }
  }
}

std::optional<uint32_t> MarkerScopes::ScopeOf(ElfAddress address, uint32_t file,
                                              uint32_t line) const {
  // The last one that is declared before the line, unless that is a lambda which has ended.
  const SourceFunction* source = nullptr;
  constexpr int kMostLambdas = 4;
  auto candidate = std::reverse_iterator(functions_.upper_bound({file, line}));
  for (int i = 0;
       i < kMostLambdas && candidate != functions_.rend() && candidate->first.first == file;
       ++i, ++candidate) {
    const bool reaches_line =
        candidate->second.lines.lower_bound(line) != candidate->second.lines.end();
    if (!source || reaches_line) source = &candidate->second;
    if (reaches_line) break;
  }
  if (!source || source->copies.empty()) return std::nullopt;

  auto nearest = source->copies.lower_bound(address);
  if (nearest == source->copies.end() ||
      (nearest != source->copies.begin() &&
       address - std::prev(nearest)->first < nearest->first - address))
    --nearest;
  return nearest->second;
}

}  // namespace etmprof
