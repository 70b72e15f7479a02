#include "recording/perf/perf_branch_stacks.h"

namespace etmprof {
namespace {

struct StackEntry {
  uint64_t from, to, flags;
};

void SkipCounters(uint64_t format, ByteReader& sample) {
  constexpr uint64_t kLostSamples = 1 << 4;
  const uint64_t counters = format & PERF_FORMAT_GROUP ? sample.U64() : 1;
  sample.Skip(
      std::popcount(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)), 8);
  sample.Skip(counters, 8 * (1 + std::popcount(format & (PERF_FORMAT_ID | kLostSamples))));
}

constexpr uint64_t kFixedFields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                  PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                  PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;

// A sample's fields come in a fixed order, each only if its event asks for it.
ByteReader EntriesOf(const perf_event_attr& event, ByteReader sample) {
  sample.Skip(std::popcount(event.sample_type & kFixedFields), 8);
  if (event.sample_type & PERF_SAMPLE_READ) SkipCounters(event.read_format, sample);
  if (event.sample_type & PERF_SAMPLE_CALLCHAIN) sample.Skip(sample.U64(), 8);
  if (event.sample_type & PERF_SAMPLE_RAW) sample.Skip(sample.U32());
  const uint64_t count = sample.U64();
  if (event.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) sample.Skip(8);
  return {sample.Take(count, sizeof(StackEntry)), "a sample"};
}

uint64_t PeriodOf(const perf_event_attr& event, ByteReader sample) {
  if (!(event.sample_type & PERF_SAMPLE_PERIOD)) return event.freq ? 1 : event.sample_period;
  return sample.Skip(std::popcount(event.sample_type & kFixedFields) - 1, 8).U64();
}

// By the kernel's own name for it, or as Arm's BR_RETIRED or x86's BR_INST_RETIRED.
bool CountsBranches(const perf_event_attr& event, uint64_t instruction_size) {
  if (event.type == PERF_TYPE_HARDWARE)
    return (event.config & 0xff) == PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
  return event.type >= PERF_TYPE_RAW &&
         (instruction_size ? event.config == 0x21 : (event.config & 0xff) == 0xc4);
}

// A sample stands for a period of events, of which its stack shows a few. So each of its branches
// stands for that ratio. A cycle or a nanosecond is taken for one instruction.
uint64_t ExecutionsPerEntry(uint64_t period, bool is_of_branches, ByteReader entries) {
  constexpr uint64_t kLongestRun = 1 << 16, kTypicalInstruction = 4;
  uint64_t shown = 0, end = 0;
  while (!entries.empty()) {
    const auto entry = entries.Read<StackEntry>();
    if (is_of_branches) {
      ++shown;
    } else if (end && end - entry.to < kLongestRun) {
      shown += (end - entry.to) / kTypicalInstruction + 1;
    }
    end = entry.from;
  }
  return shown ? std::max<uint64_t>(1, (__uint128_t{period} + shown / 2) / shown) : 1;
}

bool HasStacks(const perf_event_attr& event) {
  return (event.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0;
}

// Between two entries of a filtered stack, other branches were taken.
void RequireEveryBranch(const perf_event_attr& event) {
  constexpr uint64_t kSomeKinds = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |
                                  PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_COND |
                                  PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_IND_JUMP |
                                  PERF_SAMPLE_BRANCH_CALL;
  if ((event.branch_sample_type & kSomeKinds) &&
      !(event.branch_sample_type & PERF_SAMPLE_BRANCH_ANY)) {
    throw Error("its branch stacks hold only some kinds of branch. Record with -j any,u");
  }
}

}  // namespace

bool PerfBranchStacks::AreIn(const PerfFile& file) {
  return std::ranges::any_of(file.attributes(), HasStacks);
}

SampleId PerfBranchStacks::IdOf(const PerfRecord& sample) const {
  const uint64_t fields = file_.AttributeOf(sample).sample_type;
  ByteReader body = sample.Reader();
  body.Skip(std::popcount(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)), 8);
  SampleId id;
  if (fields & PERF_SAMPLE_TID) id.tid = body.Read<ThreadId>().tid;
  if (fields & PERF_SAMPLE_TIME) id.nanoseconds = body.U64();
  return id;
}

Place PerfBranchStacks::EndAt(const Layout& layout, uint64_t address) {
  if (address == 0) return {.address = Branch::kUnknown};  // perf's mark for a gap in the trace.
  const Owner owner = layout.At({address}).owner;
  if (!owner.binary) return {};
  const auto [section, is_new] = sections_.try_emplace(owner.binary);
  if (is_new) section->second.label = owner.binary->label();
  return {&section->second, owner.InSection({address})};
}

void PerfBranchStacks::Count(const PerfRecord& sample, const SampleId& id, Time time) {
  const perf_event_attr& event = file_.AttributeOf(sample);
  if (!HasStacks(event)) return;
  RequireEveryBranch(event);
  // Samples made from trace without timestamps have the time 0, and could be from any moment.
  const bool is_dated = id.nanoseconds != 0 || !(event.sample_type & PERF_SAMPLE_TIME);
  const Layout layout = recording_.spaces.LayoutOf(
      {id.tid.value_or(0)},
      is_dated ? TimeWindow{time, {time.nanoseconds, time.sequence + 1}} : TimeWindow());

  Totals& totals = recording_.counts.totals;
  ByteReader entries = EntriesOf(event, sample.Reader());
  AddTo(totals.trace_bytes, entries.size());
  if (!instruction_size_) {
    const std::string_view machine = AsText(file_.Feature(PerfFeature::kArchitecture).view);
    instruction_size_ = machine.find("aarch64") == machine.npos ? 0 : 4;
  }
  const uint64_t count =
      !recording_.weighs_samples
          ? 1
          : ExecutionsPerEntry(PeriodOf(event, sample.Reader()),
                               CountsBranches(event, *instruction_size_), entries);

  stack_.clear();
  while (!entries.empty()) {
    const auto entry = entries.Read<StackEntry>();
    stack_.push_back({EndAt(layout, entry.from), EndAt(layout, entry.to)});
    const auto loss = layout.At({entry.to}).owner.loss;
    if (loss && entry.to != 0 && stack_.size() > 1) totals.losses.Add(*loss, count);
  }
  AddTo(totals.paths, Times(stack_.size() - !stack_.empty(), count));
  CountBranchStack(stack_, count, *instruction_size_);
}

void PerfBranchStacks::Finish() {
  for (auto& entry : sections_) recording_.counts.Add(std::move(entry.second));
}

}  // namespace etmprof
