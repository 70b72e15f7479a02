#include "tests/tracegen/perf_writer.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <map>

#include "io/bytes.h"

namespace tracegen {
namespace {

constexpr uint32_t kPmuType = 8;
constexpr uint32_t kBuildIdRecord = 67, kFinishedRound = 68, kAuxtraceInfo = 70, kAuxtrace = 71,
                   kTimeConv = 79;
constexpr uint64_t kHeaderSize = 104, kAttributeSize = 128;

template <class... T>
std::string Pack(T... values) {
  std::string bytes;
  etmprof::AppendValues(bytes, values...);
  return bytes;
}

std::string Padded(std::string text, size_t unit) {
  return text.append(unit - text.size() % unit, 0);
}
std::string Text(const std::string& text) {
  return Pack<uint32_t>(Padded(text, 64).size()) + Padded(text, 64);
}

std::string Record(uint32_t type, uint16_t misc, const std::string& body) {
  return Pack(type, misc, static_cast<uint16_t>(8 + body.size())) + body;
}

}  // namespace

PerfWriter::PerfWriter(std::ostream& out, Dialect dialect, const TraceOptions& trace, uint32_t cpus,
                       const uint64_t& clock)
    : out_(out), dialect_(dialect), cpus_(cpus), clock_(clock), stream_offsets_(cpus) {
  out_ << std::string(kHeaderSize, 0);
  WriteAttributes(trace);
  data_start_ = Position();
  WriteTraceHeader(trace);
}

// Linux perf takes process events from a second, dummy event. simpleperf has only the trace event.
void PerfWriter::WriteAttributes(const TraceOptions& trace) {
  for (int dummy = 0; dummy <= is_perf(); ++dummy) {
    for (uint32_t cpu = 0; cpu < cpus_; ++cpu) out_ << Pack(EventId(dummy, cpu));
  }
  attributes_start_ = Position();
  for (int dummy = 0; dummy <= is_perf(); ++dummy) {
    perf_event_attr event{.type = dummy ? uint32_t{PERF_TYPE_SOFTWARE} : kPmuType,
                          .size = kAttributeSize};
    event.config = dummy ? PERF_COUNT_SW_DUMMY
                         : trace.branch_broadcast << 8 | trace.cycle_counts << 12 |
                               1 << (14 + trace.thread_in_vmid) |
                               (trace.timestamp_every != 0) << 28 | (trace.return_stack != 0) << 29;
    event.sample_period = 1;
    event.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                        (is_per_thread() ? 0 : PERF_SAMPLE_TIME | PERF_SAMPLE_CPU) |
                        (is_perf() ? PERF_SAMPLE_IDENTIFIER : PERF_SAMPLE_ID | PERF_SAMPLE_PERIOD);
    event.read_format = PERF_FORMAT_ID;
    event.disabled = event.enable_on_exec = event.exclude_kernel = event.exclude_hv =
        event.sample_id_all = 1;
    event.inherit = !is_per_thread();
    event.mmap = event.mmap2 = event.comm = event.task = dummy == is_perf();
    std::string bytes = Pack(event);
    bytes.resize(kAttributeSize);
    out_ << bytes << Pack<uint64_t, uint64_t>(kHeaderSize + dummy * cpus_ * 8, cpus_ * 8);
  }
}

void PerfWriter::WriteTraceHeader(const TraceOptions& trace) {
  const uint64_t configr = trace.branch_broadcast << 3 | trace.cycle_counts << 4 |
                           (trace.thread_in_vmid ? 1 << 7 | 1 << 15 : 1 << 6) |
                           (trace.timestamp_every != 0) << 11 | (trace.return_stack != 0) << 12;
  std::string header = Pack(3U, 0U, uint64_t{1}, cpus_, kPmuType, uint64_t{0});
  for (uint64_t cpu = 0; cpu < cpus_; ++cpu) {
    // Magic, CPU, register count, CONFIGR, TRACEIDR, IDR0, IDR1, IDR2, IDR8, AUTHSTATUS, DEVARCH.
    const uint64_t id = TraceIdOf(cpu);
    const uint64_t has_clock = trace.cycle_threshold != 0;
    header +=
        trace.ete
            ? Pack(std::to_array<uint64_t>({0x5050505050505050, cpu, 8 + has_clock, configr, id,
                                            0x288006a1, 0x4100fff0, 0xc0001088, 0, 0xcc,
                                            0x47715a13}))
            : Pack(std::to_array<uint64_t>({0x4040404040404040, cpu, 7 + has_clock, configr, id,
                                            0x28000ea1, 0x4100f422, 0x20001088, 0, 0x8c}));
    if (has_clock) header += Pack(uint64_t{1});  // ts_source: the virtual counter.
  }
  if (trace.cycle_threshold)  // Shift, multiplier and zero.
    out_ << Record(kTimeConv, 0, Pack(uint64_t{0}, trace.nanoseconds_a_tick(), uint64_t{0}));
  out_ << Record(kAuxtraceInfo, 0, header);
}

void PerfWriter::WriteEvent(uint32_t type, uint16_t misc, std::string body, uint32_t pid,
                            uint32_t cpu) {
  const uint64_t id = EventId(is_perf() && type != PERF_RECORD_AUX, cpu);
  body += is_per_thread() ? Pack(pid, pid, id)
          : is_perf()     ? Pack(pid, pid, clock_, uint64_t{cpu}, id)
                          : Pack(pid, pid, clock_, id, uint64_t{cpu});
  out_ << Record(type, misc, body);
}

void PerfWriter::Exec(uint32_t pid, const std::string& name) {
  WriteEvent(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC,
             Pack(pid, pid) + Padded(name.substr(0, 15), 8), pid);
}

void PerfWriter::NewThread(uint32_t pid, uint32_t tid, uint32_t parent) {
  WriteEvent(PERF_RECORD_FORK, 0, Pack(pid, pid, tid, parent, clock_), pid);
}

// Both recorders make these up from /proc. Linux perf's start with a fork, and have no time.
void PerfWriter::OldThread(uint32_t pid, uint32_t tid, const std::string& name) {
  const auto write = [&](uint32_t type, uint16_t misc, const std::string& body) {
    out_ << Record(type, misc, body + std::string(is_per_thread() ? 16 : 32, 0));
  };
  const std::string command = Pack(pid, tid) + Padded(name.substr(0, 15), 8);
  if (!is_perf()) return WriteEvent(PERF_RECORD_COMM, 0, command, pid);
  const uint32_t parent = tid == pid ? 1 : pid;
  write(PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC, Pack(pid, parent, tid, parent, uint64_t{0}));
  write(PERF_RECORD_COMM, 0, command);
}

void PerfWriter::TraceStart(uint32_t pid, uint32_t cpu) {
  WriteEvent(PERF_RECORD_ITRACE_START, 0, Pack(pid, pid), pid, cpu);
}

void PerfWriter::Map(uint32_t pid, const GuestBinary& binary, uint64_t bias, uint64_t page_size) {
  const uint64_t inode = std::ranges::find(mapped_, &binary) - mapped_.begin();
  if (inode == mapped_.size()) mapped_.push_back(&binary);
  for (const auto& [address, offset, size] : binary.segments) {
    const uint64_t start = address / page_size * page_size;
    const uint64_t end = (address + size + page_size - 1) / page_size * page_size;
    WriteEvent(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER,
               Pack(pid, pid, bias + start, end - start, offset / page_size * page_size, 253U, 1U,
                    100 + inode, uint64_t{0}, PROT_READ | PROT_EXEC, MAP_PRIVATE) +
                   Padded(binary.recorded_path, 8),
               pid);
  }
}

void PerfWriter::Exit(uint32_t pid, uint32_t tid) {
  WriteEvent(PERF_RECORD_EXIT, 0, Pack(pid, 1U, tid, 1U, clock_), pid);
}

void PerfWriter::Chunk(std::string trace, bool is_raw, uint32_t pid, uint32_t cpu) {
  uint64_t& offset = stream_offsets_[cpu];
  WriteEvent(PERF_RECORD_AUX, 0, Pack(offset, trace.size(), uint64_t{is_raw ? 0x100U : 0U}), pid,
             cpu);
  trace.resize((trace.size() + 7) / 8 * 8);
  auxtrace_index_ += Pack(Position(), uint64_t{48});
  const uint32_t tid = is_per_thread() ? pid : is_perf() ? ~0U : 0;
  out_ << Record(kAuxtrace, 0,
                 Pack(trace.size(), offset, clock_, cpu, tid, is_per_thread() ? ~0U : cpu, 0U))
       << trace;
  if (is_perf()) out_ << Record(kFinishedRound, 0, "");
  offset += trace.size();
}

// When its own buffer is full, simpleperf drops the trace and keeps the kernel's record of it.
// When Linux perf's is, the driver stops, and says so in a record with no trace.
void PerfWriter::LostChunk(uint64_t size, bool is_raw, uint32_t pid, uint32_t cpu) {
  const uint64_t flags = (is_raw ? 0x100 : 0) | (is_perf() ? PERF_AUX_FLAG_TRUNCATED : 0);
  if (is_perf()) size = 0;
  WriteEvent(PERF_RECORD_AUX, 0, Pack(stream_offsets_[cpu], size, flags), pid, cpu);
  stream_offsets_[cpu] += (size + 7) / 8 * 8;
}

void PerfWriter::Finish() {
  enum Feature {
    kBuildIds = 2,
    kRelease = 4,
    kArchitecture = 6,
    kCpuCount = 7,
    kCommand = 11,
    kPmus = 16,
    kAuxtraceIndex = 18,
    kMetaInfo = 129
  };
  std::map<int, std::string> features = {
      {kRelease, Text("6.1.0")},
      {kArchitecture, Text("aarch64")},
      {kCommand, Pack(2U) + Text(is_perf() ? "perf" : "simpleperf") + Text("record")},
      {kAuxtraceIndex, (is_perf() ? Pack(auxtrace_index_.size() / 16) : "") + auxtrace_index_}};
  for (const GuestBinary* binary : mapped_) {
    std::string id = binary->build_id;
    if (id.empty()) continue;
    id.resize(24);
    if (is_perf()) id[20] = static_cast<char>(binary->build_id.size());
    features[kBuildIds] +=
        Record(is_perf() ? 0 : kBuildIdRecord, PERF_RECORD_MISC_USER | is_perf() << 15,
               Pack(~0U) + id + Padded(binary->recorded_path, 64));
  }
  if (is_perf()) {
    features[kCpuCount] = Pack(cpus_, cpus_);
    features[kPmus] = Pack(1U, kPmuType) + Text("cs_etm");
  } else {
    for (const char* word : {"event_type_info", "cs-etm,8,0", "clockid", "monotonic",
                             "system_wide_collection", "false"}) {
      features[kMetaInfo] += Padded(word, 1);
    }
  }

  const uint64_t data_end = Position();
  std::array<uint64_t, 4> present{};
  uint64_t at = data_end + 16 * features.size();
  for (const auto& [bit, body] : features) {
    present[bit / 64] |= 1ULL << bit % 64;
    out_ << Pack(at, body.size());
    at += body.size();
  }
  for (const auto& feature : features) out_ << feature.second;
  out_.seekp(0) << "PERFILE2"
                << Pack(kHeaderSize, kAttributeSize + 16, attributes_start_,
                        data_start_ - attributes_start_, data_start_, data_end - data_start_,
                        uint64_t{0}, uint64_t{0}, present);
}

}  // namespace tracegen
