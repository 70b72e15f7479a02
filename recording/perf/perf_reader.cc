// File order is not time order: a recorder empties each CPU's buffers in turn, so trace can come
// before the mapping that it needs, or before the AUX record that announces it. So records are held
// and then applied by time. A file's are all held, which costs little since its trace stays mapped.
// A pipe's are held until the second FINISHED_ROUND after them, when nothing earlier can still
// come.
#include "recording/perf/perf_reader.h"

#include "branchlist/simpleperf_list.h"
#include "io/emulation.h"
#include "recording/perf/drain_times.h"
#include "recording/perf/perf_aux_buffers.h"
#include "recording/perf/perf_branch_stacks.h"
#include "recording/perf/perf_spe.h"
#include "recording/perf/perf_trace_units.h"

namespace etmprof {
namespace {

constexpr uint64_t kRawFormatFlag = 0x100;

// What the drivers mean by their flags. `trace` is as much of the stretch as the file has.
void CountFlags(const AuxStretch& stretch, Bytes trace, Losses& losses) {
  if (stretch.flags & PERF_AUX_FLAG_COLLISION) losses.Add(Loss::kBufferSwitch);
  if (!(stretch.flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL))) return;
  const bool is_framed = !(stretch.flags & kRawFormatFlag);
  if (is_framed && stretch.size == 0) return losses.Add(Loss::kNotStarted);
  // A TMC or an ETB that has wrapped also writes a barrier, which the decoder counts.
  if (!is_framed || !AsText(trace).starts_with("\xff\xff\xff\x7f"))
    losses.Add(Loss::kTruncatedBuffer);
}

void CountSpeFlags(const AuxStretch& stretch, Losses& losses) {
  if (stretch.flags & PERF_AUX_FLAG_COLLISION) losses.Add(Loss::kCollision);
  if (stretch.flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL))
    losses.Add(Loss::kTruncatedBuffer);
}

class PerfReader {
 public:
  PerfReader(InputFile input, const ProcessFilter& filter, KernelCopy kernel, Recording& recording)
      : file_(std::move(input)),
        filter_(filter),
        recording_(recording),
        kernel_(file_, std::move(kernel), recording),
        processes_(file_, filter, kernel_, recording),
        stacks_(file_, recording) {}

  void Read() {
    PerfRecords initial_map{InputFile(file_.Feature(PerfFeature::kInitialMap))};
    while (const auto record = initial_map.Next()) {
      if (PerfProcesses::Handles(record->type))
        Tolerating([&] { processes_.Apply(*record, {}, {}); });
    }
    for (; const auto record = file_.NextRecord(); ++sequence_) {
      if (!recording_.opening.bits) AddToOpening(*record);
      Tolerating([&] { Take(*record); });
    }
    Release(kEndOfTime);
    Retire(SIZE_MAX);
    if (!file_.is_pipe() && CountsStacks()) CountSamplesInFile();
    stacks_.Finish();
    if (const SharedBytes list = file_.Feature(PerfFeature::kEtmBranchList);
        !list.view.empty() && recording_.counts.totals.trace_bytes == 0)
      return TakeDecodedList(list.view);
    recording_.is_emulated =
        AsText(file_.Feature(PerfFeature::kCpuDescription).view).find(kEmulatedCpu) !=
        std::string_view::npos;
    if (file_.is_cut()) recording_.counts.totals.losses.Add(Loss::kCutRecording);
    RequireTrace();
  }

 private:
  struct Held {
    PerfRecord record;
    SampleId id;
    Time time;
    size_t round;
  };

  // simpleperf's --decode-etm keeps its own branch list in place of the trace. Its AUX records have
  // no bytes, which is no loss.
  void TakeDecodedList(Bytes list) {
    filter_.RequireNone();
    Losses& losses = recording_.counts.totals.losses;
    const Losses all = std::exchange(losses, {});
    for (const Loss cause : {Loss::kLostRecords, Loss::kTruncatedBuffer, Loss::kWrappedBuffer,
                             Loss::kBufferSwitch, Loss::kNotStarted})
      losses.Add(cause, all[cause]);
    recording_.counts.Add(ParseSimpleperfList(list, AnySection));
  }

  void AddToOpening(const PerfRecord& record) {
    std::string both;
    AppendValues(both, hash_of_opening_, Digest::Of({record.body.view}).words[0]);
    hash_of_opening_ = Digest::Of({AsBytes(both)}).words[0];
    if (record.type == kRecordAuxtrace || (record.type == PERF_RECORD_SAMPLE && CountsStacks()))
      recording_.opening = Opening::Of(hash_of_opening_, file_.announced_size());
  }

  // A record that is too short for its type costs only itself.
  void Tolerating(const auto& step) {
    try {
      step();
    } catch (const CutShort&) {
      recording_.counts.totals.losses.Add(Loss::kLostRecords);
    }
  }

  void Take(const PerfRecord& record) {
    switch (record.type) {
      case kRecordAuxtraceInfo:
        if (PerfSpe::Describes(record)) {
          spe_ = PerfSpe(record);
        } else {
          units_ = PerfTraceUnits(record);
        }
        break;
      case kRecordAuxtrace:
        has_buffers_ = true;
        buffers_.Add(record, round_);
        break;
      case kRecordKernelSymbols:
        kernel_.AddSymbols(record.Reader().Skip(sizeof(uint32_t)).CString());
        break;
      case kRecordBuildId: processes_.AddBuildId(record); break;
      case kRecordTimeConversion: clock_ = ReadClock(record.Reader()); break;
      case kRecordFinishedRound: EndRound(); break;
      case PERF_RECORD_SAMPLE:
        if (file_.is_pipe() && CountsStacks()) Hold(record);
        break;
      case kRecordHardwareId: hardware_ids_.push_back(record); break;
      case PERF_RECORD_LOST:
        recording_.counts.totals.losses.Add(Loss::kLostRecords, record.Reader().Skip(8).U64());
        break;
      default:
        if (record.type == PERF_RECORD_AUX || PerfProcesses::Handles(record.type)) Hold(record);
    }
  }

  // Samples that perf inject made from trace, and left beside it, would count it twice.
  bool CountsStacks() const { return !has_buffers_ && PerfBranchStacks::AreIn(file_); }

  // A second pass, so that a file's samples need not be held.
  void CountSamplesInFile() {
    PerfRecords records = file_.Reread();
    for (uint64_t sequence = 1; const auto record = records.Next(); ++sequence) {
      if (record->type != PERF_RECORD_SAMPLE) continue;
      Tolerating([&] {
        const SampleId id = stacks_.IdOf(*record);
        stacks_.Count(*record, id, {id.nanoseconds, sequence});
      });
    }
  }

  static TraceClock ReadClock(ByteReader body) {
    TraceClock clock{.shift = body.U64(), .multiplier = body.U64(), .zero = body.U64()};
    if (body.empty()) return clock;
    const uint64_t base_cycles = body.U64(), mask = body.U64();
    if (body.Skip(1).U8()) std::tie(clock.base_cycles, clock.mask) = std::pair(base_cycles, mask);
    return clock;
  }

  void Hold(const PerfRecord& record) {
    const SampleId id =
        record.type == PERF_RECORD_SAMPLE ? stacks_.IdOf(record) : file_.SampleIdOf(record);
    const Time time{id.nanoseconds, sequence_};
    held_.push_back({record, id, time, round_});
    latest_ = std::max(latest_, time);
  }

  void EndRound() {
    if (!file_.is_pipe()) return;
    Release(std::exchange(latest_of_last_round_, latest_));
    if (round_ >= 2) Retire(round_ - 2);
    ++round_;
    if (!recording_.spaces.RemembersMuch()) return;
    recording_.AwaitChunks();
    recording_.spaces.Forget(CountsStacks() ? kEndOfTime : latest_window_.since);
  }

  void Release(Time limit) {
    for (const PerfRecord& record : std::exchange(hardware_ids_, {})) {
      Tolerating([&] {
        const auto cpu = file_.SampleIdOf(record).cpu;
        if (units_ && cpu) units_->SetHardwareId(*cpu, record.Reader().U64());
      });
    }
    std::ranges::sort(held_, {}, &Held::time);
    const auto is_due = [&](const Held& held) { return held.time <= limit; };
    // A stretch also waits a round for its bytes.
    const auto is_due_stretch = [&](const Held& held) {
      return is_due(held) && (held.round < round_ || limit == kEndOfTime);
    };
    for (const Held& held : held_) {
      if (!is_due(held) || !PerfProcesses::Handles(held.record.type)) continue;
      has_switches_ |= PerfProcesses::IsSwitch(held.record.type);
      if (!PerfProcesses::IsSwitch(held.record.type)) recording_.AwaitChunks();
      Tolerating([&] { processes_.Apply(held.record, held.id, held.time); });
      if (held.record.type == PERF_RECORD_ITRACE_START && clock_ && !clock_->start)
        clock_->start = held.time.nanoseconds;
      if (held.record.type == PERF_RECORD_ITRACE_START && units_ && held.id.cpu) {
        units_->NoteTraceStart(*held.id.cpu, held.time);
      }
      if (held.record.type == PERF_RECORD_ITRACE_START && spe_)
        spe_->NoteEvent(file_.AttributeOf(held.record), held.id.cpu);
    }
    kernel_.MapModules();
    for (const Held& held : held_) {
      if (held.record.type == PERF_RECORD_AUX && is_due_stretch(held)) {
        if (units_ && units_->is_snapshot_mode()) {
          before_snapshot_.push_back(held);
        } else {
          Tolerating([&] { SubmitStretch(held); });
        }
      }
      if (held.record.type == PERF_RECORD_SAMPLE && is_due(held)) {
        Tolerating([&] { stacks_.Count(held.record, held.id, held.time); });
      }
    }
    std::erase_if(held_, [&](const Held& held) {
      return held.record.type == PERF_RECORD_AUX ? is_due_stretch(held) : is_due(held);
    });
    SubmitSnapshots(limit == kEndOfTime);
  }

  // In snapshot mode, trace comes only when the recorder is told to save it, which may be never.
  void SubmitSnapshots(bool is_last) {
    constexpr size_t kMostWaiting = 1 << 20;
    for (; before_snapshot_.size() > kMostWaiting; before_snapshot_.pop_front())
      recording_.counts.totals.losses.Add(Loss::kWrappedBuffer);
    if (buffers_.empty() && !is_last) return;
    for (const Held& aux : std::exchange(before_snapshot_, {})) {
      Tolerating([&] {
        if (is_last || buffers_.HasReached(aux.record.Reader().Read<AuxStretch>(), aux.id))
          return SubmitStretch(aux);
        before_snapshot_.push_back(aux);
      });
    }
  }

  void SubmitStretch(const Held& aux) {
    if ((!units_ && !spe_) || CountsStacks()) return;
    const auto stretch = aux.record.Reader().Read<AuxStretch>();
    Losses& losses = recording_.counts.totals.losses;
    ++stretches_;
    if (spe_) spe_->NoteEvent(file_.AttributeOf(aux.record), aux.id.cpu);
    // SPE's offsets in snapshot mode do not say where the records are. Those are read whole.
    const bool is_placed = stretch.size && !(spe_ && stretch.flags & PERF_AUX_FLAG_OVERWRITE);
    const PerfAuxBuffers::Trace trace =
        is_placed ? buffers_.Claim(stretch, aux.id, losses) : PerfAuxBuffers::Trace();
    spe_ ? CountSpeFlags(stretch, losses) : CountFlags(stretch, trace.bytes.view, losses);
    NoteLoss(stretch, trace.bytes.view, aux);
    if (trace.bytes.view.empty()) return;
    Chunk chunk = ChunkOf(trace, !(stretch.flags & kRawFormatFlag), aux.id);
    latest_window_ = chunk.window = drains_.Drain(trace.cpu.value_or(trace.tid), chunk, aux.time);
    recording_.Submit(std::move(chunk));
  }

  // The decoder sees for itself that a stretch has lost its start, but not its end or all of it.
  void NoteLoss(const AuxStretch& stretch, Bytes trace, const Held& aux) {
    const bool is_truncated = stretch.flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL);
    if (!is_truncated && trace.size() == stretch.size) return;
    const uint32_t drainer = aux.id.cpu.value_or(aux.id.tid.value_or(0));
    recording_.lost_chunks.push_back(
        !trace.empty() ? TimeWindow{aux.time, aux.time}
        : stretch.size ? drains_.Drain(drainer, {.kind = Chunk::Kind::kCoreSightRaw}, aux.time)
                       : drains_.WindowUntil(drainer, aux.time));
  }

  Chunk ChunkOf(const PerfAuxBuffers::Trace& trace, bool is_framed, const SampleId& id) {
    const std::optional<uint32_t> cpu = id.cpu ? id.cpu : trace.cpu;
    Chunk chunk =
        spe_ ? spe_->ChunkOf(trace.bytes, cpu, file_)
             : Chunk{trace.bytes, Chunk::CoreSight(is_framed), units_->SourcesOf(cpu, is_framed)};
    chunk.thread = id.tid.value_or(trace.tid);
    chunk.is_per_thread = !trace.cpu;
    chunk.may_be_any_thread = spe_ && trace.cpu && trace.tid == UINT32_MAX && !has_switches_;
    if (spe_ || units_->shares_kernel_clock()) chunk.clock = clock_;
    return chunk;
  }

  void Retire(size_t round) {
    buffers_.Retire(round, [&](const PerfAuxBuffers::Trace& trace) {
      if (spe_) {  // Each record stands alone.
        PerfAuxBuffers::Trace fresh = trace;
        fresh.bytes = spe_->WithoutRepeated(trace.bytes, trace.cpu.value_or(trace.tid));
        return recording_.Submit(ChunkOf(fresh, false, {}));
      }
      if (!units_ || units_->is_snapshot_mode()) return;  // Snapshots hold stale trace too.
      if (file_.is_cut()) {
        // The recorder died before it wrote the AUX records.
        const bool is_raw = recording_.LooksLike(Chunk::Kind::kCoreSightRaw, trace.bytes.view);
        recording_.Submit(ChunkOf(trace, !is_raw, {}));
      } else {
        recording_.counts.totals.losses.Add(Loss::kUnannouncedData, trace.bytes.view.size());
      }
    });
  }

  void RequireTrace() const {
    const Totals& totals = recording_.counts.totals;
    if (totals.trace_bytes > 0) return;
    if (file_.is_cut()) {
      throw Error("the recording is cut short before any trace. Copy it whole, or record again");
    }
    if (CountsStacks())
      throw Error("its samples have only empty branch stacks. Check that the CPU has BRBE or LBR");
    if (!units_ && !spe_ && totals.losses == Losses()) {
      throw Error(
          "the recording has no trace event, and no branch stacks. Record with `perf record -e "
          "cs_etm//u` or "
          "`simpleperf record -e cs-etm:u`");
    }
    if (totals.losses != Losses()) {
      const auto [cause, count] = totals.losses.MainCause();
      throw Error("all of the recording's trace is lost ({}: {} {}). {}", cause.name, count,
                  cause.unit, cause.advice);
    }
    if (spe_)
      throw Error(
          "the recording has no SPE samples. Record for longer, or with a smaller interval");
    throw Error(
        "the recording has {}: the trace units wrote nothing. Check that the program ran while "
        "recording, that the firmware allows trace (TRCAUTHSTATUS), and that the sink is right",
        stretches_ ? fmt::format("only empty AUX records ({})", stretches_) : "no AUX records");
  }

  PerfFile file_;
  const ProcessFilter& filter_;
  Recording& recording_;
  KernelMappings kernel_;
  PerfProcesses processes_;
  PerfBranchStacks stacks_;
  PerfAuxBuffers buffers_;
  DrainTimes drains_;
  std::optional<PerfTraceUnits> units_;
  std::optional<PerfSpe> spe_;
  std::optional<TraceClock> clock_;
  bool has_switches_ = false;

  std::vector<Held> held_;
  std::deque<Held> before_snapshot_;
  std::vector<PerfRecord> hardware_ids_;  // They hold for earlier trace too.
  uint64_t hash_of_opening_ = 0;
  uint64_t sequence_ = 1;
  size_t round_ = 0;
  size_t stretches_ = 0;
  bool has_buffers_ = false;
  TimeWindow latest_window_;
  Time latest_;
  Time latest_of_last_round_;
};

}  // namespace

void ReadPerf(InputFile input, const ProcessFilter& filter, Recording& recording,
              KernelCopy kernel) {
  PerfReader(std::move(input), filter, std::move(kernel), recording).Read();
}

}  // namespace etmprof
