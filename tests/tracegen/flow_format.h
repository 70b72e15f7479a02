// A flow file is one process's execution, as little-endian 32-bit words. These are for all threads:
//   kFlowFile  length, path bytes          defines the next file number
//   kFlowBlock file, offset, instructions  defines the next block number
//   kFlowThread number                     what follows happened in that thread; the first is 0
//   kFlowEnd                               the process exited
// These are for the current thread:
//   kFlowRegisters Registers               their values as the next block or signal came
//   kFlowSignal file, offset, is_fault     a signal came before that instruction had run
//   kFlowSpawn number                      the last block's system call made that thread
//   any other word                         that block ran to its end, unless a fault follows
// A path in the flow file's own folder is stored as a bare name, so that the two can move together.
#pragma once

#include <cstdint>
#include <string_view>

namespace tracegen {

inline constexpr uint32_t kFlowFile = ~0U;
inline constexpr uint32_t kFlowBlock = ~1U;
inline constexpr uint32_t kFlowEnd = ~2U;
inline constexpr uint32_t kFlowThread = ~3U;
inline constexpr uint32_t kFlowRegisters = ~4U;
inline constexpr uint32_t kFlowSignal = ~5U;
inline constexpr uint32_t kFlowSpawn = ~6U;

// Stands for the code that a signal handler returns to, which Linux keeps in the vDSO.
inline constexpr std::string_view kVdso = "[vdso]";

// In the order that a signal's frame has them.
struct Registers {
  uint64_t lr, sp, pc;
};

}  // namespace tracegen
