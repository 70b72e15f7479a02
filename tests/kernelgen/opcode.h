// What an A64 instruction does to the flow.
#pragma once

#include <cstdint>

namespace kernelgen {

enum class Kind { kPlain, kJump, kConditional, kIndirect, kExceptionReturn, kIsb };

inline Kind KindOf(uint32_t opcode) {
  if ((opcode & 0x7c000000) == 0x14000000) return Kind::kJump;         // B, BL
  if ((opcode & 0xff000000) == 0x54000000) return Kind::kConditional;  // B.cond
  if ((opcode & 0x7c000000) == 0x34000000) return Kind::kConditional;  // CBZ, CBNZ, TBZ, TBNZ
  if ((opcode & 0xffe00000) == 0xd6800000) return Kind::kExceptionReturn;
  if ((opcode & 0xfe000000) == 0xd6000000) return Kind::kIndirect;
  return (opcode & 0xfffff0ff) == 0xd50330df ? Kind::kIsb : Kind::kPlain;
}

// Of a jump or a conditional branch.
inline uint64_t TargetOf(uint32_t opcode, uint64_t address) {
  const auto field = [opcode](int low, int bits) {
    return int64_t{static_cast<int32_t>(opcode << (32 - low - bits)) >> (32 - bits)} * 4;
  };
  if (KindOf(opcode) == Kind::kJump) return address + field(0, 26);
  const bool tests_a_bit = (opcode & 0x7e000000) == 0x36000000;
  return address + field(5, tests_a_bit ? 14 : 19);
}

inline bool WritesContextId(uint32_t opcode) { return (opcode & ~31U) == 0xd518d020; }

}  // namespace kernelgen
