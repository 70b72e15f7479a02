#include "resolve/block_graph.h"

#include "io/bytes.h"

namespace etmprof {

using enum Instruction::Kind;

Block BlockGraph::Decode(uint64_t start, uint64_t limit) const {
  const bool is_a64 = settings_.instruction_set == InstructionSet::kA64;
  const bool is_thumb = !is_a64 && (start & 1);
  Block block{.start = start, .last = start & ~1ULL};
  uint64_t address = block.last;
  for (Bytes bytes; address != limit;) {
    if (bytes.empty()) bytes = code_.From(address);
    if (is_a64 && limit == UINT64_MAX) {  // Most instructions need no more than this look.
      size_t plain = 0;
      while (plain + 8 <= bytes.size() && !MayMakeAtom(LoadUnaligned<uint32_t>(&bytes[plain])))
        plain += 4;
      block.instructions += plain / 4;
      address += plain;
      bytes = bytes.subspan(plain);
    }
    uint32_t opcode = 0;
    if (bytes.size() >= 4) {
      opcode = LoadUnaligned<uint32_t>(bytes.data());
    } else if (bytes.size() >= 2) {
      opcode = LoadUnaligned<uint16_t>(bytes.data());
    }
    Instruction instruction;
    if (!is_a64) {
      instruction = is_thumb ? DecodeT32(opcode, address) : DecodeA32(opcode, address);
    } else if (MayMakeAtom(opcode)) {
      instruction = DecodeA64(opcode, address);
    }
    if (instruction.size > bytes.size()) break;
    block.last = address;
    block.exit.size = instruction.size;
    ++block.instructions;
    if (instruction.kind != kPlain && (instruction.kind != kWait || settings_.waits_make_atoms)) {
      block.exit = instruction;
      if (instruction.kind == kDirect)
        block.exit.target = code_.After(address, instruction.target - address);
      break;
    }
    address += instruction.size;
    bytes = bytes.subspan(instruction.size);
  }
  return block;
}

uint32_t BlockGraph::IndexOf(uint64_t start) {
  return nodes_.Find({start}, [&] {
    if (ends_.size() == 2 * size()) ends_.resize(ends_.size() + 256, kNotLinked);
    const auto [unused, last, instructions, exit, no_index] = Decode(start, UINT64_MAX);
    // One of these is about to be looked up, and the other will be soon.
    nodes_.Prefetch({last + exit.size});
    nodes_.Prefetch({exit.target});
    __builtin_prefetch(code_.From(exit.target).data());
    __builtin_prefetch(code_.From(last + 128).data());
    return Node{{start},      static_cast<uint32_t>(last - (start & ~1ULL)),
                instructions, static_cast<int32_t>(exit.target - last),
                exit.kind,    exit.is_conditional,
                exit.is_call, exit.size};
  });
}

uint32_t BlockGraph::FindEnd(uint32_t edge) {
  const Block block = BlockOf(edge / 2);
  const Instruction& exit = block.exit;
  const bool is_branch = exit.kind != kWait && exit.kind != kFence;
  const bool taken = is_branch && (edge % 2 || block.IsTakenEitherWay());
  if (exit.kind == kPlain || (is_branch && !taken && !exit.is_conditional)) return kImpossible;
  if (taken && exit.kind != kDirect)
    return exit.kind == kIndirect ? kIndirectTarget : kReturnFromException;
  const uint32_t index = IndexOf(taken ? exit.target : block.after());
  return nodes_.entries()[index].instructions ? index : kOutsideCode;
}

uint32_t BlockGraph::Link(uint32_t edge) {
  const uint32_t end = FindEnd(edge);
  return ends_[edge] = end;
}

}  // namespace etmprof
