#include <bit>

#include "binary/instruction.h"

namespace etmprof {
namespace {

using enum Instruction::Kind;

// Any branch may be conditional: in Thumb code, by an IT instruction before it.
Instruction Indirect(uint8_t size, bool is_call = false) {
  return {kIndirect, true, is_call, size};
}
Instruction Direct(uint8_t size, uint64_t target, bool is_call = false) {
  return {kDirect, true, is_call, size, target};
}

Instruction DecodeNarrow(uint32_t op, uint64_t pc) {
  if ((op & 0xf000) == 0xd000 && (op & 0x0e00) != 0x0e00) return Direct(2, pc + 2 * Signed(op, 8));
  if ((op & 0xf800) == 0xe000) return Direct(2, pc + 2 * Signed(op, 11));
  if ((op & 0xf500) == 0xb100) return Direct(2, pc + (op >> 2 & 0x3e) + (op >> 3 & 0x40));  // CBZ
  if ((op & 0xff00) == 0x4700) return Indirect(2, op & 0x80);  // BX, BLX
  if ((op & 0xff00) == 0xbd00 || (op & 0xfd87) == 0x4487)
    return Indirect(2);  // POP; ADD, MOV to PC
  return {.kind = (op & 0xffef) == 0xbf20 ? kWait : kPlain, .size = 2};
}

// Armv8.1-M's low-overhead loops: LE and LETP go back, and WLS and WLSTP go forward.
bool IsLoopEnd(uint32_t op) { return (op & 0xffcff001) == 0xf00fc001; }
bool IsLoopStart(uint32_t op) {
  return (op & 0xfff0f001) == 0xf040c001 || (op & 0xffc0f001) == 0xf000c001;
}
// It is encoded as a load of several registers through the PC.
bool IsClrm(uint32_t op) { return op >> 16 == 0xe89f; }
bool IsBxaut(uint32_t op) { return (op & 0xfff00ff0) == 0xfb500f10; }

Instruction DecodeWide(uint32_t op, uint64_t pc) {
  if (IsClrm(op)) return {};
  if (IsLoopEnd(op) || IsLoopStart(op)) {
    const uint64_t distance = (op & 0x7fe) << 1 | (op >> 10 & 2);
    return Direct(4, IsLoopEnd(op) ? pc - distance : pc + distance);
  }
  const uint32_t s = op >> 26 & 1, j1 = op >> 13 & 1, j2 = op >> 11 & 1, low = (op & 0x7ff) << 1;
  const uint64_t far = Signed(
      s << 24 | (j1 ^ s ^ 1) << 23 | (j2 ^ s ^ 1) << 22 | (op >> 16 & 0x3ff) << 12 | low, 25);
  if ((op & 0xf8009000) == 0xf0009000) return Direct(4, pc + far, op & 0x4000);     // B, BL
  if ((op & 0xf800d001) == 0xf000c000) return Direct(4, (pc & ~3ULL) + far, true);  // BLX
  if ((op & 0xf800d000) == 0xf0008000 && (op & 0x03800000) != 0x03800000) {         // B<c>
    return Direct(4,
                  pc + Signed(s << 20 | j2 << 19 | j1 << 18 | (op >> 16 & 0x3f) << 12 | low, 21));
  }
  if ((op & 0xffd00000) == 0xe8100000 || (op & 0xffd00000) == 0xe9900000 ||  // RFE
      (op & 0xfff0d000) == 0xf3d08000) {                                     // SUBS PC, LR
    return {kExceptionReturn, true};
  }
  if ((op & 0xfff0ffe0) == 0xe8d0f000 ||  // TBB, TBH
      (op & 0xff70f000) == 0xf850f000 ||  // LDR PC
      (op & 0xfe508000) == 0xe8108000 ||  // LDM with PC
      (op & 0xfff0d000) == 0xf3c08000 ||  // BXJ
      IsBxaut(op)) {
    return Indirect(4);
  }
  if ((op & 0xfffffff0) == 0xf3bf8f60 || (op & 0xffff0fff) == 0xee070f95) return {kFence};
  return {(op & 0xfffffffe) == 0xf3af8002 ? kWait : kPlain};
}

}  // namespace

Instruction DecodeA32(uint32_t op, uint64_t address) {
  const uint64_t target = address + 8 + 4 * Signed(op, 24);
  const bool is_immediate_branch = (op & 0x0e000000) == 0x0a000000;
  if (op >> 28 == 0xf) {
    if (is_immediate_branch) return Direct(4, target + (op >> 23 & 2) + 1, true);  // BLX
    if ((op & 0xfe500000) == 0xf8100000) return {kExceptionReturn};                // RFE
    return {(op & 0xfffffff0) == 0xf57ff060 ? kFence : kPlain};
  }
  if (is_immediate_branch) return Direct(4, target, op >> 24 & 1);
  if ((op & 0x0ff000d0) == 0x01200010) return Indirect(4, op & 0x20);  // BX, BLX
  if ((op & 0x0fffffff) == 0x0160006e) return {kExceptionReturn, true};
  const bool computes_pc = (op & 0x0c00f000) == 0x0000f000 && (op & 0x01800000) != 0x01000000 &&
                           (op & 0x02000010) != 0x00000010;
  if (computes_pc || (op & 0x0ff000f0) == 0x01200020 ||                      // BXJ
      (op & 0x0e108000) == 0x08108000 ||                                     // LDM with PC
      (op & 0x0e50f000) == 0x0410f000 || (op & 0x0e50f010) == 0x0610f000) {  // LDR PC
    return Indirect(4);
  }
  if ((op & 0x0fff0fff) == 0x0e070f95) return {kFence};
  return {(op & 0x0ffffffe) == 0x0320f002 ? kWait : kPlain};
}

Instruction DecodeT32(uint32_t halfwords, uint64_t address) {
  const uint32_t first = halfwords & 0xffff;
  const uint64_t pc = (address + 4) | 1;
  return first < 0xe800 ? DecodeNarrow(first, pc) : DecodeWide(first << 16 | halfwords >> 16, pc);
}

uint32_t AsArmV7(uint32_t halfwords) {
  const uint32_t op = std::rotl(halfwords, 16);
  if (IsClrm(op)) return std::rotl(0xf3af8000U, 16);   // NOP.W
  if (IsBxaut(op)) return std::rotl(0xf8d0f000U, 16);  // LDR PC, [R0]
  if (!IsLoopEnd(op) && !IsLoopStart(op)) return halfwords;
  const auto distance = static_cast<uint32_t>(DecodeWide(op, 0).target);
  const uint32_t high_bits = distance >> 31 ? 0x043f2800 : 0;
  return std::rotl(0xf0008000 | high_bits | (distance >> 1 & 0x7ff), 16);  // BEQ.W
}

}  // namespace etmprof
