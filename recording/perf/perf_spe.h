#pragma once

#include <map>

#include "recording/perf/perf_file.h"
#include "recording/recording.h"

namespace etmprof {

// How a perf recording's Arm SPE was set up.
class PerfSpe {
 public:
  static bool Describes(const PerfRecord& auxtrace_info);

  explicit PerfSpe(const PerfRecord& auxtrace_info);

  // Throws if the samples were filtered so that they do not tell how often branches ran.
  Chunk ChunkOf(SharedBytes records, std::optional<uint32_t> cpu, const PerfFile& file) const;
  // What is new in a snapshot of that CPU's or thread's buffer.
  SharedBytes WithoutRepeated(SharedBytes snapshot, uint32_t buffer);

 private:
  uint64_t IntervalOn(std::optional<uint32_t> cpu, const PerfFile& file) const;

  struct Cpu {
    uint64_t pmu_type, least_interval;
  };

  uint64_t pmu_type_ = 0;
  std::map<uint32_t, Cpu> cpus_;           // Empty in the first version.
  std::map<uint32_t, std::string> tails_;  // Of each buffer's last snapshot.
};

}  // namespace etmprof
