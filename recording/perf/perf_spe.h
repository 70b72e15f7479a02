#pragma once

#include <map>
#include <optional>
#include <string>

#include "recording/perf/perf_file.h"
#include "recording/recording.h"

namespace etmprof {

// How a perf recording's Arm SPE was set up. Each kind of CPU has its own PMU, and so its own
// event, with its own interval and filters.
class PerfSpe {
 public:
  static bool Describes(const PerfRecord& auxtrace_info);

  explicit PerfSpe(const PerfRecord& auxtrace_info);

  // The event that an AUX or ITRACE_START record names.
  void NoteEvent(const PerfFile::Attribute& event, std::optional<uint32_t> cpu);
  // Throws if the samples were filtered so that they do not tell how often branches ran.
  Chunk ChunkOf(SharedBytes records, std::optional<uint32_t> cpu, const PerfFile& file) const;
  // What is new in a snapshot of that CPU's or thread's buffer.
  SharedBytes WithoutRepeated(SharedBytes snapshot, uint32_t buffer);

 private:
  struct Cpu {
    uint64_t pmu_type, least_interval;
  };

  const Cpu* Described(std::optional<uint32_t> cpu) const;
  bool MayRunOn(const PerfFile::Attribute& event, std::optional<uint32_t> cpu) const;
  uint64_t IntervalOn(std::optional<uint32_t> cpu, const PerfFile& file) const;

  uint64_t pmu_type_ = 0;                                          // Of the first PMU.
  std::map<uint32_t, Cpu> cpus_;                                   // Empty in the first version.
  std::map<std::optional<uint32_t>, PerfFile::Attribute> events_;  // By CPU.
  std::map<uint32_t, std::string> tails_;  // Of each buffer's last snapshot.
};

}  // namespace etmprof
