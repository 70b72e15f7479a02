#include "binary/instruction.h"

namespace etmprof {
namespace {

using enum Instruction::Kind;

// RETAASPPC and RETABSPPC, with a label or a register.
bool IsReturnWithPcModifier(uint32_t op) {
  return (op & 0xffc0001f) == 0x5500001f || ((op & 0xfffffbe0) == 0xd65f0be0 && (op & 31) != 31);
}

// CB<cc>, CBB<cc> and CBH<cc>.
bool IsCompareAndBranch(uint32_t op) { return (op & 0x7e000000) == 0x74000000; }

bool IsTexit(uint32_t op) { return (op & 0xfffffbff) == 0xd6ff03e0; }

}  // namespace

Instruction DecodeA64(uint32_t op, uint64_t address) {
  const auto conditional = [&](int bits) {
    return Instruction{kDirect, true, false, 4, address + 4 * Signed(op >> 5, bits)};
  };
  if ((op & 0x7c000000) == 0x14000000) {  // B, BL
    return {.kind = kDirect, .is_call = op >> 31 != 0, .target = address + 4 * Signed(op, 26)};
  }
  if ((op & 0xff000000) == 0x54000000) return conditional(19);  // B.cond, BC.cond
  if ((op & 0x7e000000) == 0x34000000) return conditional(19);  // CBZ, CBNZ
  if ((op & 0x7e000000) == 0x36000000) return conditional(14);  // TBZ, TBNZ
  if (IsCompareAndBranch(op)) return conditional(9);
  if (IsReturnWithPcModifier(op)) return {kIndirect};
  if (IsTexit(op)) return {kExceptionReturn};
  if ((op & 0xfe1ff000) == 0xd61f0000) {  // Through a register, with or without authentication.
    switch (op >> 21 & 7) {
      case 0:
      case 2: return {kIndirect};                           // BR, RET
      case 1: return {.kind = kIndirect, .is_call = true};  // BLR
      case 4: return {kExceptionReturn};                    // ERET
      default: return {};
    }
  }
  if ((op & 0xfffff0ff) == 0xd50330df || (op & 0xffffffe0) == 0xd5233060) return {kFence};
  // WFE, WFI; WFET, WFIT
  if ((op & 0xffffffdf) == 0xd503205f || (op & 0xffffffc0) == 0xd5031000) return {kWait};
  return {};
}

// Arm ARM C4.1, "Loads and Stores": the forms for a pair, and for one register.
bool IsA64StoreOffStack(uint32_t op) {
  constexpr uint32_t kStackPointer = 31;
  const bool is_vector = op >> 26 & 1;
  const bool stores =
      (op & 0x3a400000) == 0x28000000 || (op & (is_vector ? 0x3a400000 : 0x3ac00000)) == 0x38000000;
  return stores && (op >> 5 & 31) != kStackPointer;
}

bool IsA64Return(uint32_t op) {
  return (op & 0xfffff000) == 0xd65f0000 || IsReturnWithPcModifier(op);
}

uint32_t OpenCsdVersionFor(uint32_t op) {
  if (IsReturnWithPcModifier(op)) return 0x010501;
  if (IsCompareAndBranch(op)) return 0x010600;
  return IsTexit(op) ? 0x010800 : 0;
}

}  // namespace etmprof
