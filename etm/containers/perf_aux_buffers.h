#pragma once

#include <map>

#include "branchlist/loss.h"
#include "etm/containers/perf_file.h"

namespace etmprof {

// An AUX record: the kernel's word that part of a buffer holds one unbroken stretch of trace.
struct AuxStretch {
  uint64_t offset;
  uint64_t size;
  uint64_t flags;
};

// The trace that AUXTRACE records have brought, until AUX records claim it.
class PerfAuxBuffers {
 public:
  struct Trace {
    SharedBytes bytes;
    std::optional<uint32_t> cpu;  // Of a per-CPU buffer.
    uint32_t tid = 0;             // Of a per-thread buffer.
  };

  void Add(const PerfRecord& auxtrace, bool is_compressed, size_t round);

  // As much of the stretch as the file has. The rest is counted in `losses`.
  Trace Claim(const AuxStretch& stretch, const SampleId& id, Losses& losses);

  // Drops the buffers that came before `round`, and returns the parts of them that nothing claimed.
  std::vector<Trace> Retire(size_t round);

 private:
  struct Buffer {
    Trace trace;
    bool is_compressed = false;
    size_t round = 0;
    std::map<size_t, size_t> claimed;  // The start and end of each stretch.
    size_t size = 0;                   // Inflated. Known once something is claimed.
  };
  using Stream = std::multimap<uint64_t, Buffer>;  // By position in the stream.

  SharedBytes BytesOf(const Buffer& buffer);

  std::map<uint32_t, Stream> by_cpu_;
  std::map<uint32_t, Stream> by_thread_;
  // For each CPU the buffer that was inflated last, which its next stretch is likely to be in.
  std::map<std::optional<uint32_t>, std::pair<const Buffer*, SharedBytes>> inflated_;
};

}  // namespace etmprof
