#pragma once

#include <ostream>

#include "tests/tracegen/call_truth.h"
#include "tests/tracegen/perf_writer.h"
#include "tests/tracegen/stack_truth.h"
#include "tests/tracegen/truth.h"

namespace tracegen {

// Numbers of blocks are averages, and 0 means never.
struct MachineOptions {
  TraceOptions trace;
  PerfWriter::Dialect dialect = PerfWriter::Dialect::kSimpleperf;
  bool raw = false;      // One unformatted buffer a CPU, as from TRBE; otherwise one shared buffer.
  bool wrapped = false;  // Chunks have lost their start.
  bool threads = false;  // A process moves to a new thread at each interrupt.
  uint32_t cpus = 4;
  uint64_t page_size = 4096;
  uint64_t chunk_bytes = 4 << 20;     // Chunks hold between a quarter of this and all of it.
  uint64_t interrupt_every = 200000;  // Blocks.
  uint64_t overflow_every = 0;        // Blocks.
  uint64_t strobe_every = 0;          // Blocks between pauses of the trace.
  uint64_t lose_every = 0;            // Chunks; not an average.
  uint64_t attach_after = 0;  // Blocks that each thread runs before the recorder; not an average.
  std::string only_traced;    // An address filter: the recorded path of one binary.
  uint64_t seed = 1;          // For scheduling, load addresses and gaps.
};

// Runs processes on a small simulated machine, and writes its recording to `out`.
Truth RunMachine(const MachineOptions& options, std::vector<GuestProcess> processes,
                 std::ostream& out, StackTruth* stacks = nullptr, CallTruth* calls = nullptr);

}  // namespace tracegen
