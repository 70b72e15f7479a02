#pragma once

#include <set>
#include <tuple>
#include <vector>

#include "symbolize/code/execution.h"
#include "symbolize/dwarf/debug_info.h"

namespace etmprof {

// A compiler promotes an indirect call by testing for its usual target, and calling or inlining
// that directly. The trace then shows only the other targets at the indirect call. The direct call
// or the inlined copy is known by having the very line and column of the indirect call.
class PromotedCalls {
 public:
  PromotedCalls(const DebugFunction& function, const Execution& execution);

  // Whether a direct call there stands for an indirect one.
  bool SharesPlaceWithIndirectCall(const DebugFunction::Span& span) const;
  // The scopes that are inlined targets of indirect calls.
  std::vector<uint32_t> InlinedTargets() const;

 private:
  const DebugFunction& function_;
  std::set<std::tuple<uint32_t, uint32_t, uint32_t>> indirect_calls_;  // Scope, line and column.
};

}  // namespace etmprof
