#include "recording/perf/perf_spe.h"

#include <set>

namespace etmprof {

namespace {

// The fields of the event are in Linux's drivers/perf/arm_spe_pmu.c.
void RequireFrequencies(const PerfFile::Attribute& event) {
  constexpr auto bit = [](int number) { return uint64_t{1} << number; };
  constexpr uint64_t kBranches = bit(32), kDiscards = bit(35);
  // Loads, stores, SIMD and floating point; and the masks of those and of branches.
  constexpr uint64_t kOtherKinds = bit(33) | bit(34) | bit(39) | bit(41);
  constexpr uint64_t kMasks = bit(36) | bit(37) | bit(38) | bit(40) | bit(42);
  constexpr uint64_t kException = 1, kRetired = 2, kLeastLatency = 0xfff;
  const char* const cause =
      event.config & kDiscards        ? "were discarded (discard)"
      : event.config1 & ~kRetired     ? "were chosen by their events (event_filter)"
      : event.config3 & ~kException   ? "were chosen by their events (inv_event_filter)"
      : event.config2 & kLeastLatency ? "were chosen by their latency (min_latency)"
      : event.config & kMasks         ? "were chosen by a mask of their kinds (*_filter_mask)"
      : event.config & kOtherKinds && !(event.config & kBranches)
          ? "leave out branches (branch_filter)"
          : nullptr;
  if (!cause) return;
  throw Error(
      "its SPE samples {}, so they do not tell how often code ran. Record with `etmprof record "
      "--source spe`, or with -e arm_spe_0/branch_filter=1,jitter=1/",
      cause);
}

// The register has no low byte. With jitter, a random one takes its place.
uint64_t IntervalOf(const PerfFile::Attribute& event, uint64_t least) {
  RequireFrequencies(event);
  constexpr uint64_t kLowByte = 0xff, kJitter = 1 << 16;
  return (std::max<uint64_t>({event.sample_period, least, kLowByte + 1}) & ~kLowByte) +
         (event.config & kJitter ? (kLowByte + 1) / 2 : 0);
}

}  // namespace

bool PerfSpe::Describes(const PerfRecord& auxtrace_info) {
  constexpr uint32_t kArmSpe = 4;
  return auxtrace_info.Reader().U32() == kArmSpe;
}

// The words are in Linux's tools/perf/util/arm-spe.h. The first version has only two, and no
// number.
PerfSpe::PerfSpe(const PerfRecord& auxtrace_info) {
  ByteReader words(auxtrace_info.body.view, "the SPE header");
  if (words.Skip(8).size() == 2 * sizeof(uint64_t)) {
    pmu_type_ = words.U64();
    return;
  }
  ByteReader header = words;
  if (const uint64_t version = header.U64(); version != 2)
    throw Error("its SPE header has version {}, and this etmprof knows 1 and 2. Upgrade etmprof",
                version);
  words.Skip(header.U64(), sizeof(uint64_t));
  pmu_type_ = header.U64();
  for (uint64_t cpus = header.U64(); cpus > 0; --cpus) {
    const uint32_t cpu = words.Skip(8).U64();
    ByteReader own(words.Take(words.U64(), sizeof(uint64_t)), "the SPE header");
    cpus_[cpu] = {own.Skip(8).U64(), own.U64()};
  }
}

const PerfSpe::Cpu* PerfSpe::Described(std::optional<uint32_t> cpu) const {
  const auto known = cpu ? cpus_.find(*cpu) : cpus_.end();
  return known == cpus_.end() ? nullptr : &known->second;
}

// The header knows only the first PMU: see arm_spe_save_cpu_header(), in Linux's
// tools/perf/arch/arm64/util/arm-spe.c.
bool PerfSpe::MayRunOn(const PerfFile::Attribute& event, std::optional<uint32_t> cpu) const {
  constexpr uint64_t kNotTheFirst = UINT64_MAX;
  if (event.type < PERF_TYPE_MAX) return false;  // Such as the dummy that tracks mappings.
  const Cpu* const own = Described(cpu);
  if (!own) return true;
  return own->pmu_type == kNotTheFirst ? event.type != pmu_type_ : event.type == own->pmu_type;
}

void PerfSpe::NoteEvent(const PerfFile::Attribute& event, std::optional<uint32_t> cpu) {
  if (MayRunOn(event, cpu)) events_[cpu] = event;
}

// 0 if no record has named the CPU's event, and those that it may be differ.
uint64_t PerfSpe::IntervalOn(std::optional<uint32_t> cpu, const PerfFile& file) const {
  const Cpu* const own = Described(cpu);
  const uint64_t least = own ? own->least_interval : 0;
  if (const auto named = events_.find(cpu); named != events_.end())
    return IntervalOf(named->second, least);
  std::set<uint64_t> intervals;
  for (const PerfFile::Attribute& event : file.attributes()) {
    // A perf that can record several PMUs asks each for its data source.
    const bool is_spe = event.type == pmu_type_ || event.sample_type & PERF_SAMPLE_DATA_SRC;
    if (is_spe && MayRunOn(event, cpu)) intervals.insert(IntervalOf(event, least));
  }
  if (intervals.empty())
    throw Error("it has SPE samples, but does not describe their event. Record again");
  return intervals.size() == 1 ? *intervals.begin() : 0;
}

// Once a ring has wrapped, each snapshot has all of it.
SharedBytes PerfSpe::WithoutRepeated(SharedBytes snapshot, uint32_t buffer) {
  constexpr size_t kTail = 1024;
  std::string_view text = AsText(snapshot.view);
  text = text.substr(0, text.find_last_not_of('\0') + 1);
  const std::string tail = std::exchange(
      tails_[buffer], std::string(text.substr(text.size() - std::min(text.size(), kTail))));
  const size_t found = tail.empty() ? text.npos : text.rfind(tail);
  if (found != text.npos) snapshot.view = snapshot.view.subspan(found + tail.size());
  return snapshot;
}

Chunk PerfSpe::ChunkOf(SharedBytes records, std::optional<uint32_t> cpu,
                       const PerfFile& file) const {
  return {.bytes = std::move(records),
          .kind = Chunk::Kind::kSpe,
          .sources = std::make_shared<TraceSources>(TraceSources{{0, {.cpu = cpu.value_or(0)}}}),
          .interval = IntervalOn(cpu, file)};
}

}  // namespace etmprof
