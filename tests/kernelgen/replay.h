#pragma once

#include <map>
#include <span>
#include <utility>

#include "io/bytes.h"
#include "tests/kernelgen/kernel_trace_unit.h"

namespace kernelgen {

struct Exception {
  uint8_t type;  // As the trace numbers it.
  uint64_t vector;
  uint64_t return_address;
};

// How often each pair ran, at run-time addresses.
using Tally = std::map<std::pair<uint64_t, uint64_t>, uint64_t>;

struct Truth {
  Tally instructions;  // Address and opcode, of those that completed.
  Tally branches;      // Source and target, of those taken. Exception returns are not branches.
};

// Runs a flow file past the trace unit. Throws unless the flow and the exceptions that QEMU logged
// account for every step, so that a truth is never approximate.
Truth Replay(etmprof::Bytes flow, std::span<const Exception> exceptions, KernelTraceUnit& unit);

}  // namespace kernelgen
