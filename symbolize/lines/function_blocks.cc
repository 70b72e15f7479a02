#include "symbolize/lines/function_blocks.h"

#include <algorithm>
#include <map>

namespace etmprof {

using enum Instruction::Kind;

namespace {

bool Leaves(const Instruction& instruction) {
  return instruction.kind >= kDirect && !instruction.is_call;
}

}  // namespace

uint64_t FunctionBlocks::Block::Entries() const {
  uint64_t left = count;
  for (const Edge& edge : arrivals) left -= std::min(left, edge.count);
  return left;
}

const FunctionBlocks::Placed* FunctionBlocks::At(ElfAddress address) const {
  const auto found = std::ranges::lower_bound(code, address, {}, &Placed::address);
  return found != code.end() && found->address == address ? &*found : nullptr;
}

FunctionBlocks::FunctionBlocks(const DebugFunction& function, const Execution& execution) {
  const bool is_a64 = execution.binary().code->machine() == Machine::kAarch64;
  for (const DebugFunction::Span& span : function.spans) {
    for (ElfAddress at = span.first; at < span.end && !execution.CodeFrom(at).empty();
         at = at + execution.InstructionSize(at)) {
      Instruction instruction = execution.InstructionAt(at);
      instruction.is_conditional |= !is_a64 && execution.IsConditionalBranch(at);
      const bool has_effect = instruction.is_call || instruction.is_conditional ||
                              instruction.kind > kDirect ||
                              (is_a64 && IsA64StoreOffStack(execution.OpcodeAt(at)));
      code.push_back({at, &span, instruction, 0, has_effect});
    }
  }

  std::map<std::pair<const Placed*, const Placed*>, uint64_t> jumps;
  std::vector<bool> is_target(code.size());
  const auto add_jump = [&](const Placed& from, std::optional<ElfAddress> to, uint64_t count) {
    const Placed* target = to ? At(*to) : nullptr;
    // An indirect branch to the entry is a tail call.
    if (!target || (from.instruction.kind != kDirect && to == function.entry)) return;
    AddTo(jumps[{&from, target}], count);
    is_target[target - code.data()] = true;
  };
  for (const Placed& each : code) {
    if (!Leaves(each.instruction) || (is_a64 && IsA64Return(execution.OpcodeAt(each.address))))
      continue;
    if (each.instruction.kind == kDirect)
      add_jump(each, ElfAddress{each.instruction.target & ~1ULL}, 0);
    for (const Execution::Jump& jump : execution.JumpsFrom(each.address, each.address + 1))
      add_jump(each, jump.to, jump.count);
  }

  for (uint32_t i = 0; i < code.size(); ++i) {
    const uint64_t count = execution.CountAt(code[i].address);
    const Placed* before =
        i && code[i - 1].address + execution.InstructionSize(code[i - 1].address) == code[i].address
            ? &code[i - 1]
            : nullptr;
    if (!before || is_target[i] || Leaves(before->instruction) || count != blocks.back().count) {
      Block block{i, i, count};
      if (before && (!Leaves(before->instruction) || before->instruction.is_conditional)) {
        const uint64_t all = blocks.back().count,
                       taken = Leaves(before->instruction) ? execution.TakenAt(before->address) : 0;
        block.arrivals.push_back({before->block, std::min(count, all - std::min(all, taken))});
      }
      blocks.push_back(std::move(block));
    }
    code[i].block = blocks.size() - 1;
    ++blocks.back().end;
  }
  for (const auto& [ends, count] : jumps)
    blocks[ends.second->block].arrivals.push_back({ends.first->block, count});
}

}  // namespace etmprof
