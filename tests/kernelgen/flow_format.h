// A kernel's flow file is what one CPU ran, as little-endian 32-bit words:
//   kDefineBlock  address (2 words), n, n opcodes  defines the next block number
//   kPartialBlock n                                only n instructions of the last block started
//   kUserCode                                      user code ran
//   any other word                                 that block ran
// The kernel rewrites itself, so a block has its opcodes, and one address may have many blocks.
#pragma once

#include <cstdint>

namespace kernelgen {

inline constexpr uint32_t kDefineBlock = ~0U;
inline constexpr uint32_t kPartialBlock = ~1U;
inline constexpr uint32_t kUserCode = ~2U;

inline bool IsKernel(uint64_t address) { return address >> 63; }

}  // namespace kernelgen
