#include "symbolize/counts/promoted_calls.h"

namespace etmprof {

PromotedCalls::PromotedCalls(const DebugFunction& function, const Execution& execution)
    : function_(function) {
  for (const DebugFunction::Span& span : function.spans) {
    for (ElfAddress at = span.first; at < span.end && !execution.CodeFrom(at).empty();
         at = at + execution.InstructionSize(at)) {
      // A tail call is a plain indirect branch.
      if (span.column && execution.InstructionAt(at).kind == Instruction::Kind::kIndirect &&
          !IsA64Return(execution.OpcodeAt(at)))
        indirect_calls_.emplace(span.scope, span.line, span.column);
    }
  }
}

bool PromotedCalls::SharesPlaceWithIndirectCall(const DebugFunction::Span& span) const {
  return indirect_calls_.contains({span.scope, span.line, span.column});
}

std::vector<uint32_t> PromotedCalls::InlinedTargets() const {
  std::vector<uint32_t> targets;
  for (uint32_t index = 1; index < function_.scopes.size(); ++index) {
    const DebugFunction::Scope& scope = function_.scopes[index];
    if (indirect_calls_.contains({scope.parent, scope.call_line, scope.call_column}))
      targets.push_back(index);
  }
  return targets;
}

}  // namespace etmprof
