// Just enough of each instruction set to tell what an atom means.
#pragma once

#include <cstdint>

namespace etmprof {

struct Instruction {
  enum class Kind : uint8_t {
    kPlain,  // Makes no atom.
    kWait,   // Makes one on some trace units, and goes straight on.
    kFence,  // Makes one, and goes straight on: ISB and TSTART.
    kDirect,
    kIndirect,
    kExceptionReturn,
  };

  Kind kind = Kind::kPlain;
  bool is_conditional = false;
  bool is_call = false;
  uint8_t size = 4;
  uint64_t target = 0;  // Of a direct branch. Bit 0 is set if it is Thumb code.
};

// Sign-extends the low `bits` bits.
inline uint64_t Signed(uint64_t value, int bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

// A quick test that most A64 instructions fail: it passes only branches and system instructions.
inline bool MayMakeAtom(uint32_t a64_opcode) { return (a64_opcode & 0x1c000000) == 0x14000000; }
Instruction DecodeA64(uint32_t op, uint64_t address);
bool IsA64Return(uint32_t op);
// Whether it stores registers to memory that is not addressed from the stack pointer.
bool IsA64StoreOffStack(uint32_t op);
// For the A64 branches that OpenCSD learnt after 1.3.3, the version that did, as 0x010800. Else 0.
uint32_t OpenCsdVersionFor(uint32_t op);

Instruction DecodeA32(uint32_t op, uint64_t address);
// `halfwords` holds the first in its low half. The second is ignored if the first stands alone.
Instruction DecodeT32(uint32_t halfwords, uint64_t address);
// For an instruction of Armv8.1-M that an older decoder would misread, an old one of the same size
// that leads to the same place. Any other Thumb instruction is returned as it is.
uint32_t AsArmV7(uint32_t halfwords);

}  // namespace etmprof
