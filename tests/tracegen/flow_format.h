// A flow file is one process's execution, as little-endian 32-bit words:
//   kFlowFile  length, path bytes          defines the next file number
//   kFlowBlock file, offset, instructions  defines the next block number
//   kFlowEnd                               the process exited
//   any other word                         that block ran to its end
// A path in the flow file's own folder is stored as a bare name, so that the two can move together.
#pragma once

#include <cstdint>

namespace tracegen {

inline constexpr uint32_t kFlowFile = ~0U;
inline constexpr uint32_t kFlowBlock = ~1U;
inline constexpr uint32_t kFlowEnd = ~2U;

}  // namespace tracegen
