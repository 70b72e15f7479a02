#include "recording/perf/perf_trace_units.h"

namespace etmprof {
namespace {

constexpr uint64_t kEtmV3Magic = 0x3030303030303030;
constexpr uint64_t kEtmV4Magic = 0x4040404040404040;
constexpr uint64_t kEteMagic = 0x5050505050505050;

void RequireCoreSight(uint32_t kind) {
  constexpr std::array kNames = {"unknown", "Intel PT", "Intel BTS"};
  if (kind == 3) return;
  throw Error(
      "it holds {} trace, not CoreSight or SPE. Record with `etmprof record` on an Arm machine",
      kNames[kind < kNames.size() ? kind : 0]);
}

}  // namespace

PerfTraceUnits::PerfTraceUnits(const PerfRecord& auxtrace_info) {
  ByteReader words(auxtrace_info.body.view, "the trace header");
  RequireCoreSight(words.U32());
  const uint64_t version = words.Skip(sizeof(uint32_t)).U64();
  if (version > 2) {
    throw Error("its trace header has version {}, and this etmprof knows 0 to 2. Upgrade etmprof",
                version);
  }
  const uint32_t cpu_count = words.U32();
  constexpr uint32_t kMostCpus = 4096;
  if (cpu_count > kMostCpus)
    throw Error("its {} CPUs pass the limit of {}. Record some of them, with -C", cpu_count,
                kMostCpus);
  is_snapshot_mode_ = words.Skip(sizeof(uint32_t)).U64() != 0;
  for (uint32_t i = 0; i < cpu_count; ++i) ReadCpu(words, version);
  if (cpus_.empty()) throw Error("its trace header lists no CPU. Record again");
}

void PerfTraceUnits::ReadCpu(ByteReader& words, uint64_t version) {
  const uint64_t magic = words.U64();
  const uint32_t number = words.U64();
  const uint64_t count = version > 0 ? words.U64() : magic == kEtmV3Magic ? 4 : 7;
  ByteReader given(words.Take(count, sizeof(uint64_t)), "the trace header");
  std::array<uint32_t, 9> value{};  // Later versions may add words, and earlier ones lack some.
  for (uint32_t& word : value) word = given.empty() ? 0 : given.U64();

  Cpu& cpu = cpus_[number] = {.source = {.cpu = number}, .trace_id = value[1] & 0x7f};
  if (magic == kEtmV3Magic) {
    const bool is_ptm = (value[3] >> 8 & 3) == 3;
    cpu.source.unit = {.protocol = is_ptm ? Protocol::kPtm : Protocol::kEtmV3,
                       .etmcr = value[0],
                       .etmidr = value[3],
                       .etmccer = value[2]};
    shares_kernel_clock_ = false;
  } else if (magic == kEtmV4Magic || magic == kEteMagic) {
    // simpleperf, and perf in 2022, call any unit ETE that has a TRCDEVARCH, even an invalid one.
    const bool is_ete = magic == kEteMagic && (value[7] & 0xffff) == 0x5a13;
    cpu.source.unit = {.protocol = is_ete ? Protocol::kEte : Protocol::kEtmV4,
                       .configr = value[0],
                       .idr0 = value[2],
                       .idr1 = value[3],
                       .idr2 = value[4],
                       .idr8 = value[5],
                       .devarch = is_ete ? value[7] : 0};
    constexpr uint32_t kVirtualCounter = 1;
    shares_kernel_clock_ &= value[magic == kEteMagic ? 8 : 7] == kVirtualCounter;
  } else {
    throw Error("CPU {} has a trace unit of an unknown kind ({:#x}). Upgrade etmprof", number,
                magic);
  }
}

void PerfTraceUnits::SetHardwareId(uint32_t cpu, uint64_t word) {
  if (word >> 60 != 0) {
    throw Error("its trace IDs are in a newer format (version {}). Upgrade etmprof", word >> 60);
  }
  const auto found = cpus_.find(cpu);
  if (found == cpus_.end()) return;
  found->second.trace_id = word & 0x7f;
  found->second.has_hardware_id = has_hardware_ids_ = true;
  if (word >> 56 != 0) found->second.sink = word >> 8;
  cache_.clear();
}

void PerfTraceUnits::NoteTraceStart(uint32_t cpu, Time time) {
  const auto found = cpus_.find(cpu);
  if (found == cpus_.end() || found->second.source.not_before != Time()) return;
  found->second.source.not_before = time;
  cache_.clear();
}

std::shared_ptr<const TraceSources> PerfTraceUnits::SourcesOf(std::optional<uint32_t> cpu,
                                                              bool is_framed) {
  std::shared_ptr<const TraceSources>& cached = cache_[{cpu, is_framed}];
  if (cached) return cached;

  const auto found = cpu ? cpus_.find(*cpu) : cpus_.end();
  const Cpu* drainer = found == cpus_.end() ? nullptr : &found->second;
  TraceSources sources;
  if (!is_framed) {
    sources[0] = (drainer ? *drainer : cpus_.begin()->second).source;
  } else {
    for (const auto& [number, other] : cpus_) {
      if (has_hardware_ids_ && !other.has_hardware_id) continue;
      if (drainer && drainer->sink && other.sink != drainer->sink) continue;
      // Stored IDs repeat from CPU 48 on, and then the one that drained the buffer is the
      // likeliest.
      const bool is_new = sources.emplace(other.trace_id, other.source).second;
      if (&other == drainer) sources[other.trace_id] = other.source;
      if (!is_new) sources[other.trace_id].not_before = {};
    }
  }
  return cached = std::make_shared<TraceSources>(std::move(sources));
}

}  // namespace etmprof
