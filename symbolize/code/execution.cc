#include "symbolize/code/execution.h"

#include <algorithm>
#include <queue>

namespace etmprof {

Execution::Execution(const Section& section, const Binary& binary)
    : binary_(binary),
      code_(binary.code->CodeByAddress()),
      names_(std::make_shared<Names>(binary)) {
  AddRuns(section.ranges);
  AddJumps(section.branches);
}

Execution::Execution(const Execution& whole, const Section& part)
    : binary_(whole.binary_), code_(whole.code_), names_(whole.names_), whole_(whole) {
  AddRuns(part.ranges);
  AddJumps(part.branches);
}

void Execution::AddJumps(const Counts<Branch>& branches) {
  const ElfFile& code = *binary_.code;
  jumps_.reserve(branches.size());
  for (const auto& [branch, count] : branches) {
    jumps_.push_back({code.AddressOf({branch.from}), code.AddressOf({branch.to}), count});
  }
  // Offsets and addresses are nearly always in one order, but for the ends that have no address.
  const auto is_inside = [](const Jump& jump) { return jump.from.has_value(); };
  std::ranges::rotate(jumps_, std::ranges::find_if_not(jumps_, is_inside));
  if (!std::ranges::is_sorted(jumps_, {}, &Jump::from))
    std::ranges::stable_sort(jumps_, {}, &Jump::from);
}

uint64_t Execution::InstructionSize(ElfAddress address) const {
  switch (binary_.code->machine()) {
    case Machine::kAarch64: return 4;
    case Machine::kOther: return 1;  // All that is known to have run.
    case Machine::kArm: break;
  }
  const FunctionSymbol* function = symbols().AtOrBefore(address);
  if (!function || !function->is_thumb) return 4;
  const Bytes bytes = CodeFrom(address);
  return bytes.size() >= 2 && LoadUnaligned<uint16_t>(bytes.data()) >= 0xe800 ? 4 : 2;
}

void Execution::AddRuns(const Counts<Range>& ranges) {
  const ElfFile& code = *binary_.code;
  std::vector<Run> overlapping;
  overlapping.reserve(ranges.size());
  for (const auto& [range, count] : ranges) {
    const auto first = code.AddressOf({range.first}), last = code.AddressOf({range.last});
    if (first && last && *first <= *last && count)
      overlapping.push_back({*first, *last + InstructionSize(*last), count});
  }
  if (!std::ranges::is_sorted(overlapping, {}, &Run::first))
    std::ranges::sort(overlapping, {}, &Run::first);

  // The ends and counts of the ranges that cover `at`, nearest first.
  using End = std::pair<ElfAddress, uint64_t>;
  std::priority_queue<End, std::vector<End>, std::greater<>> open;
  ElfAddress at;
  __uint128_t level = 0;
  const auto advance = [&](ElfAddress to) {
    if (level && at < to) runs_.push_back({at, to, Saturated(level)});
    at = to;
  };
  const auto close_up_to = [&](ElfAddress limit) {
    for (; !open.empty() && open.top().first <= limit; open.pop()) {
      advance(open.top().first);
      level -= open.top().second;
    }
  };
  runs_.reserve(overlapping.size());
  for (const auto& [first, end, count] : overlapping) {
    close_up_to(first);
    advance(first);
    level += count;
    open.emplace(end, count);
  }
  close_up_to({UINT64_MAX});
}

std::span<const Execution::Run> Execution::RunsIn(ElfAddress first, ElfAddress end) const {
  const auto from = std::ranges::upper_bound(runs_, first, {}, &Run::end);
  return {from, std::find_if(from, runs_.end(), [&](const Run& run) { return run.first >= end; })};
}

std::span<const Execution::Jump> Execution::JumpsFrom(ElfAddress first, ElfAddress end) const {
  const auto at = [&](ElfAddress address) {
    return std::ranges::lower_bound(jumps_, std::optional(address), {}, &Jump::from);
  };
  return {at(first), at(std::max(first, end))};
}

uint64_t Execution::CountAt(ElfAddress address) const {
  const auto runs = RunsIn(address, address + 1);
  return runs.empty() ? 0 : runs[0].count;
}

uint64_t Execution::BytesExecuted(ElfAddress first, ElfAddress end) const {
  uint64_t bytes = 0;
  for (const Run& run : RunsIn(first, end))
    AddTo(bytes, Times(run.count, std::min(run.end, end) - std::max(run.first, first)));
  return bytes;
}

uint64_t Execution::TakenAt(ElfAddress address) const {
  uint64_t taken = 0;
  for (const Jump& jump : JumpsFrom(address, address + 1)) AddTo(taken, jump.count);
  return taken;
}

bool Execution::IsConditionalBranch(ElfAddress address) const {
  if (binary_.code->machine() == Machine::kAarch64)
    return DecodeA64(OpcodeAt(address), 0).is_conditional;
  return TakenAt(address) > 0 && TakenAt(address) < CountAt(address);
}

uint32_t Execution::OpcodeAt(ElfAddress address) const {
  const Bytes bytes = CodeFrom(address);
  return bytes.size() >= 4 ? LoadUnaligned<uint32_t>(bytes.data()) : 0;
}

Instruction Execution::InstructionAt(ElfAddress address) const {
  const uint32_t opcode = OpcodeAt(address);
  if (binary_.code->machine() == Machine::kOther) return {};
  if (binary_.code->machine() == Machine::kAarch64) return DecodeA64(opcode, address.value);
  const FunctionSymbol* function = symbols().AtOrBefore(address);
  return (function && function->is_thumb ? DecodeT32 : DecodeA32)(opcode, address.value);
}

// The trace shows where a stub led, also for an ifunc, which has no name in the PLT.
std::optional<ElfAddress> Execution::ExitOfStub(ElfAddress stub) const {
  constexpr uint64_t kLongestStub = 32;
  ElfAddress last = stub;
  // In AArch32 code, a stub's instruction set may be unknown.
  while (last < stub + kLongestStub && (binary_.code->machine() != Machine::kAarch64 ||
                                        InstructionAt(last).kind == Instruction::Kind::kPlain))
    last = last + 4;
  const auto jumps = whole_.JumpsFrom(stub, last + 1);
  for (const Jump& jump : jumps) {
    // Lazy binding leads from one entry of the PLT to its first.
    if (jump.from == jumps[0].from && jump.to &&
        !(stubs().IsInPlt(stub) && stubs().IsInPlt(*jump.to)))
      return jump.to;
  }
  return std::nullopt;
}

Execution::Callee Execution::CalleeAt(ElfAddress target) const {
  constexpr int kMostHops = 256;  // A linker may chain thunks, each of which spans 128 MiB.
  for (int hops = 0; stubs().Contains(target = stubs().PastLandingPad(target)); ++hops) {
    const auto onward = ExitOfStub(target);
    if (!onward || hops == kMostHops) return {.import = stubs().ImportAt(target)};
    target = *onward;
  }
  return {target};
}

Section AtElfAddresses(const Section& section, const ElfFile& code) {
  const auto address = [&](uint64_t offset) {
    return code.AddressOf({offset}).value_or(ElfAddress()).value;
  };
  Section moved{section.label};
  for (const auto& [range, count] : section.ranges) {
    const Range at{address(range.first), address(range.last)};
    if (at.first && at.first <= at.last) moved.ranges.Add(at, count);
  }
  for (const auto& [branch, count] : section.branches)
    moved.branches.Add({address(branch.from), address(branch.to)}, count);
  return moved;
}

}  // namespace etmprof
