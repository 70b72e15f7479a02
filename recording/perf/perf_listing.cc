#include "recording/perf/perf_listing.h"

#include "io/printable.h"
#include "recording/perf/perf_file.h"

namespace etmprof {
namespace {

std::string NameOf(uint32_t type) {
  static const std::map<uint32_t, const char*> kNames = {
      {PERF_RECORD_MMAP, "MMAP"},
      {PERF_RECORD_LOST, "LOST"},
      {PERF_RECORD_COMM, "COMM"},
      {PERF_RECORD_EXIT, "EXIT"},
      {PERF_RECORD_FORK, "FORK"},
      {PERF_RECORD_SAMPLE, "SAMPLE"},
      {PERF_RECORD_MMAP2, "MMAP2"},
      {PERF_RECORD_AUX, "AUX"},
      {PERF_RECORD_ITRACE_START, "ITRACE_START"},
      {PERF_RECORD_SWITCH, "SWITCH"},
      {PERF_RECORD_SWITCH_CPU_WIDE, "SWITCH_CPU_WIDE"},
      {kRecordHardwareId, "AUX_OUTPUT_HW_ID"},
      {kRecordAttribute, "ATTR"},
      {kRecordBuildId, "BUILD_ID"},
      {kRecordFinishedRound, "FINISHED_ROUND"},
      {kRecordAuxtraceInfo, "AUXTRACE_INFO"},
      {kRecordAuxtrace, "AUXTRACE"},
      {kRecordTimeConversion, "TIME_CONV"},
      {kRecordFeature, "FEATURE"},
      {kRecordKernelSymbols, "KERNEL_SYMBOL"}};
  return kNames.contains(type) ? kNames.at(type) : fmt::format("TYPE_{}", type);
}

// Also notes the CPU of a buffer.
std::string Details(const PerfRecord& record, SampleId& id) {
  ByteReader body = record.Reader();
  switch (record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2: {
      const auto [thread, start, size, offset] = body.Read<MappingFields>();
      if (record.type == PERF_RECORD_MMAP2) body.Skip(sizeof(MappingDetails));
      return fmt::format("pid {} {:x}-{:x} offset {:x} {}", thread.pid, start, start + size, offset,
                         Printable(body.CString()));
    }
    case PERF_RECORD_COMM: {
      const auto [pid, tid] = body.Read<ThreadId>();
      return fmt::format("pid {} tid {} {}", pid, tid, Printable(body.CString()));
    }
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
      const auto [pid, parent, tid] = body.Read<TaskFields>();
      return fmt::format("pid {} tid {} parent {}", pid, tid, parent);
    }
    case PERF_RECORD_AUX: {
      const auto [offset, size, flags] = body.Read<AuxStretch>();
      return fmt::format("offset {:x} size {} flags {:#x}", offset, size, flags);
    }
    case kRecordAuxtrace: {
      const auto fields = body.Read<AuxtraceFields>();
      id.cpu = fields.cpu();
      return fmt::format("offset {:x} size {}", fields.offset, fields.size);
    }
    case PERF_RECORD_LOST: return fmt::format("{} records", body.Skip(8).U64());
    default: return fmt::format("{} bytes", body.size());
  }
}

}  // namespace

void ListPerfRecords(InputFile input, const std::set<uint32_t>& cpus,
                     const std::function<void(std::string_view)>& print) {
  PerfFile file(std::move(input));
  while (const auto record = file.NextRecord()) {
    SampleId id;
    std::string details;
    try {
      if (record->type < kRecordAttribute && record->type != PERF_RECORD_SAMPLE)
        id = file.SampleIdOf(*record);
      details = Details(*record, id);
    } catch (const CutShort&) {
      details = "too short";
    }
    if (!cpus.empty() && !(id.cpu && cpus.contains(*id.cpu))) continue;
    print(fmt::format("cpu {} time {}: {} {}", id.cpu ? std::to_string(*id.cpu) : "-",
                      id.nanoseconds, NameOf(record->type), details));
  }
  if (file.is_cut()) print("The recording is unfinished or damaged from here on.");
}

}  // namespace etmprof
