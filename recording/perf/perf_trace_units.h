#pragma once

#include "recording/perf/perf_file.h"
#include "recording/recording.h"

namespace etmprof {

// The trace units of a perf recording, and which of them can be in a given buffer.
class PerfTraceUnits {
 public:
  explicit PerfTraceUnits(const PerfRecord& auxtrace_info);

  bool is_snapshot_mode() const { return is_snapshot_mode_; }
  // Whether the trace's timestamps come from the clock that dates the records.
  bool shares_kernel_clock() const { return shares_kernel_clock_; }

  void SetHardwareId(uint32_t cpu, uint64_t word);
  void NoteTraceStart(uint32_t cpu, Time time);

  // For a buffer that `cpu` drained, if it is known.
  std::shared_ptr<const TraceSources> SourcesOf(std::optional<uint32_t> cpu, bool is_framed);

 private:
  struct Cpu {
    TraceSource source;
    size_t trace_id = 0;
    std::optional<uint32_t> sink;  // Set if trace IDs are unique only within a sink.
    bool has_hardware_id = false;
  };

  void ReadCpu(ByteReader& words, uint64_t version);

  bool is_snapshot_mode_ = false;
  bool shares_kernel_clock_ = true;
  bool has_hardware_ids_ = false;
  std::map<uint32_t, Cpu> cpus_;
  std::map<std::pair<std::optional<uint32_t>, bool>, std::shared_ptr<const TraceSources>> cache_;
};

}  // namespace etmprof
