#include "symbolize/hoisting.h"

#include <algorithm>
#include <vector>

namespace etmprof {
namespace {

using enum Instruction::Kind;
using Line = std::pair<uint32_t, uint32_t>;  // With its scope.

struct Step {
  ElfAddress address;
  const DebugFunction::Span* span;
  Instruction instruction;
  size_t ways_in = 0;
  size_t before = 0;  // The step that one of those comes from.

  Line line() const { return {span->scope, span->line}; }
};

std::vector<Step> StepsOf(const DebugFunction& function, const Execution& execution) {
  std::vector<Step> steps;
  for (const DebugFunction::Span& span : function.spans) {
    for (ElfAddress at = span.first; at < span.end && !execution.CodeFrom(at).empty();
         at = at + steps.back().instruction.size)
      steps.push_back({at, &span, execution.InstructionAt(at)});
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    const auto lead_to = [&](ElfAddress address) {
      const auto next = std::ranges::lower_bound(steps, address, {}, &Step::address);
      if (next == steps.end() || next->address != address) return;
      ++next->ways_in;
      next->before = i;
    };
    const Instruction& instruction = steps[i].instruction;
    if (instruction.kind < kDirect || instruction.is_conditional || instruction.is_call)
      lead_to(steps[i].address + instruction.size);
    if (instruction.kind == kDirect && !instruction.is_call) lead_to({instruction.target & ~1ULL});
  }
  return steps;
}

}  // namespace

std::map<ElfAddress, uint64_t> CeilingsOfHoisted(const DebugFunction& function,
                                                 const Execution& execution) {
  if (!function.compiler.is_gcc()) return {};
  const std::vector<Step> steps = StepsOf(function, execution);
  std::map<Line, uint64_t> busiest;
  for (const Step& step : steps) {
    if (step.instruction.kind < kDirect) continue;
    busiest[step.line()] = std::max(busiest[step.line()], execution.CountAt(step.address));
  }
  constexpr int kFurthestHoist = 128;
  std::map<ElfAddress, uint64_t> ceilings;
  for (const Step& call : steps) {
    const Step* step = &call;
    for (int i = 0; call.instruction.is_call && step->ways_in == 1 && i < kFurthestHoist; ++i) {
      step = &steps[step->before];
      if (step->line() == call.line()) ceilings[step->span->first] = busiest[call.line()];
    }
  }
  return ceilings;
}

}  // namespace etmprof
