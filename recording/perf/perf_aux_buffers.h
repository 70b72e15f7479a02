#pragma once

#include <functional>
#include <map>

#include "branchlist/loss.h"
#include "recording/perf/perf_file.h"

namespace etmprof {

// The trace that AUXTRACE records have brought, until AUX records claim it.
class PerfAuxBuffers {
 public:
  struct Trace {
    SharedBytes bytes;
    std::optional<uint32_t> cpu;  // Of a per-CPU buffer.
    uint32_t tid = 0;             // Of a per-thread buffer.
  };

  void Add(const PerfRecord& auxtrace, size_t round);

  bool empty() const;
  // Whether its writer's trace has come up to the end of a stretch of snapshot mode.
  bool HasReached(const AuxStretch& stretch, const SampleId& id);

  // As much of the stretch as the file has. The rest is counted in `losses`.
  Trace Claim(const AuxStretch& stretch, const SampleId& id, Losses& losses);

  // Drops the buffers that came before `round`, and hands over the parts that nothing claimed.
  void Retire(size_t round, const std::function<void(const Trace&)>& take_unclaimed);

 private:
  struct Buffer {
    Trace trace;
    size_t round = 0;
    std::map<size_t, size_t> claimed;  // The start and end of each stretch.
    size_t size = 0;                   // Inflated. Known once something is claimed.
  };
  using Stream = std::multimap<uint64_t, Buffer>;  // By position in the stream.

  Stream& StreamOf(const SampleId& id);
  SharedBytes BytesOf(const Buffer& buffer);
  void ForgetInflated(const Trace& trace);

  std::map<uint32_t, Stream> by_cpu_;
  std::map<uint32_t, Stream> by_thread_;
  // For each CPU or thread the buffer that was inflated last, which its next stretch is likely in.
  std::map<std::pair<bool, uint32_t>, std::pair<const Buffer*, SharedBytes>> inflated_;
  size_t inflated_bytes_ = 0;
  std::string scratch_;  // A buffer does not say how large it is, and growing a new one is slow.
  InflationBudget budget_ = InflationBudget::ForRecording();
};

}  // namespace etmprof
