#pragma once

#include <ostream>
#include <vector>

#include "tests/tracegen/guest.h"
#include "tests/tracegen/trace_unit_model.h"

namespace tracegen {

inline uint8_t TraceIdOf(uint32_t cpu) { return 0x10 + 2 * cpu; }

// Writes perf.data as simpleperf or Linux perf would.
class PerfWriter {
 public:
  enum class Dialect { kSimpleperf, kPerf, kPerfPerThread };

  PerfWriter(std::ostream& out, Dialect dialect, const TraceOptions& trace, uint32_t cpus,
             const uint64_t& clock);

  void Exec(uint32_t pid, const std::string& name);
  void NewThread(uint32_t pid, uint32_t tid, uint32_t parent);
  // One that was there before the recorder.
  void OldThread(uint32_t pid, uint32_t tid, const std::string& name);
  void TraceStart(uint32_t pid, uint32_t cpu);
  void Map(uint32_t pid, const GuestBinary& binary, uint64_t bias, uint64_t page_size);
  void Exit(uint32_t pid, uint32_t tid);
  void Chunk(std::string trace, bool is_raw, uint32_t pid, uint32_t cpu);
  void LostChunk(uint64_t size, bool is_raw, uint32_t pid, uint32_t cpu);
  void Finish();

 private:
  bool is_perf() const { return dialect_ != Dialect::kSimpleperf; }
  bool is_per_thread() const { return dialect_ == Dialect::kPerfPerThread; }
  uint64_t Position() { return out_.tellp(); }
  uint64_t EventId(bool is_dummy, uint32_t cpu) const { return 1 + is_dummy * cpus_ + cpu; }
  void WriteAttributes(const TraceOptions& trace);
  void WriteTraceHeader(const TraceOptions& trace);
  void WriteEvent(uint32_t type, uint16_t misc, std::string body, uint32_t pid, uint32_t cpu = 0);

  std::ostream& out_;
  const Dialect dialect_;
  const uint32_t cpus_;
  const uint64_t& clock_;
  std::vector<uint64_t> stream_offsets_;
  std::vector<const GuestBinary*> mapped_;
  std::string auxtrace_index_;
  uint64_t attributes_start_ = 0;
  uint64_t data_start_ = 0;
};

}  // namespace tracegen
