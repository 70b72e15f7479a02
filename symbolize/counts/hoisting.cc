#include "symbolize/counts/hoisting.h"

#include <algorithm>
#include <vector>

namespace etmprof {
namespace {

using enum Instruction::Kind;
using Line = std::pair<uint32_t, uint32_t>;  // With its scope.

struct PlacedInstruction {
  ElfAddress address;
  const DebugFunction::Span* span;
  Instruction instruction;
  size_t ways_in = 0;
  size_t before = 0;  // The instruction that one of those comes from.

  Line line() const { return {span->scope, span->line}; }
};

std::vector<PlacedInstruction> InstructionsOf(const DebugFunction& function,
                                              const Execution& execution) {
  std::vector<PlacedInstruction> code;
  for (const DebugFunction::Span& span : function.spans) {
    for (ElfAddress at = span.first; at < span.end && !execution.CodeFrom(at).empty();
         at = at + code.back().instruction.size)
      code.push_back({at, &span, execution.InstructionAt(at)});
  }
  for (size_t i = 0; i < code.size(); ++i) {
    const auto lead_to = [&](ElfAddress address) {
      const auto next = std::ranges::lower_bound(code, address, {}, &PlacedInstruction::address);
      if (next == code.end() || next->address != address) return;
      ++next->ways_in;
      next->before = i;
    };
    const Instruction& instruction = code[i].instruction;
    if (instruction.kind < kDirect || instruction.is_conditional || instruction.is_call)
      lead_to(code[i].address + instruction.size);
    if (instruction.kind == kDirect && !instruction.is_call) lead_to({instruction.target & ~1ULL});
  }
  return code;
}

}  // namespace

std::map<ElfAddress, uint64_t> CeilingsOfHoisted(const DebugFunction& function,
                                                 const Execution& execution) {
  if (!function.compiler.is_gcc()) return {};
  const std::vector<PlacedInstruction> code = InstructionsOf(function, execution);
  std::map<Line, uint64_t> busiest;
  for (const PlacedInstruction& each : code) {
    if (each.instruction.kind < kDirect) continue;
    busiest[each.line()] = std::max(busiest[each.line()], execution.CountAt(each.address));
  }
  constexpr int kFurthestHoist = 128;
  std::map<ElfAddress, uint64_t> ceilings;
  for (const PlacedInstruction& call : code) {
    const PlacedInstruction* each = &call;
    for (int i = 0; call.instruction.is_call && each->ways_in == 1 && i < kFurthestHoist; ++i) {
      each = &code[each->before];
      if (each->line() == call.line()) ceilings[each->span->first] = busiest[call.line()];
    }
  }
  return ceilings;
}

}  // namespace etmprof
