// BOLT's pre-aggregated records.
//
// BOLT wants each taken branch with the fall-through that followed it, which a branch list does
// not keep. But BOLT only counts edges, so any pairing that gives each instruction and each branch
// its count is as good as the true one. One sweep over the addresses finds one: it opens a
// fall-through at each branch's target and closes one at each branch's source. Where trace was
// lost, flow does not balance, and the instructions' own counts decide how many fall-throughs are
// open.
#include <fmt/format.h>

#include "binary/bolt_table.h"
#include "binary/instruction.h"
#include "io/error.h"
#include "profile/format.h"
#include "symbolize/code/call_graph.h"

namespace etmprof {
namespace {

using Jump = Execution::Jump;
constexpr uint64_t kInstructionSize = 4;

struct FallThrough {
  const Jump* entry;  // Null if the trace does not show how execution got here.
  ElfAddress first;
  uint64_t count;
  std::optional<ElfAddress> last;  // Absent if the trace stops at the branch.
};

class Sweep {
 public:
  explicit Sweep(const Execution& execution) : execution_(execution) {
    for (const Jump& jump : execution.jumps()) {
      if (jump.to) arrivals_.push_back(&jump);
    }
    std::ranges::stable_sort(arrivals_, {}, &Jump::to);
  }

  std::vector<FallThrough> Run() {
    for (const Execution::Run& run : execution_.runs()) {
      if (run.first != last_ + kInstructionSize) CloseDownTo(0);
      auto departures = execution_.JumpsFrom(run.first, run.end);
      for (ElfAddress at = run.first; at < run.end; at = at + kInstructionSize) {
        Enter(at, run.count);
        for (; !departures.empty() && departures[0].from <= at; departures = departures.subspan(1))
          CloseDownTo(flowing_ - std::min(flowing_, departures[0].count));
      }
    }
    CloseDownTo(0);
    TakeArrivals({UINT64_MAX}, 0);
    return std::move(closed_);
  }

 private:
  // The branches to `at`, as far as its count has room for them. Any others lead nowhere.
  std::vector<FallThrough> TakeArrivals(ElfAddress at, uint64_t room) {
    std::vector<FallThrough> fall_throughs;
    for (; next_arrival_ < arrivals_.size() && arrivals_[next_arrival_]->to <= at;
         ++next_arrival_) {
      const Jump* jump = arrivals_[next_arrival_];
      const uint64_t count = jump->to == at ? std::min(room, jump->count) : 0;
      room -= count;
      if (count) fall_throughs.push_back({jump, at, count});
      if (count < jump->count) closed_.push_back({jump, *jump->to, jump->count - count});
    }
    return fall_throughs;
  }

  void Enter(ElfAddress at, uint64_t count) {
    const std::vector<FallThrough> arrived = TakeArrivals(at, count);
    uint64_t others = count;
    for (const FallThrough& fall_through : arrived) others -= fall_through.count;
    CloseDownTo(others);
    if (flowing_ < others) open_.push_back({nullptr, at, others - flowing_});
    open_.insert(open_.end(), arrived.begin(), arrived.end());
    flowing_ = count;
    last_ = at;
  }

  void CloseDownTo(uint64_t left) {
    while (flowing_ > left) {
      FallThrough& fall_through = open_.back();
      const uint64_t count = std::min(fall_through.count, flowing_ - left);
      closed_.push_back({fall_through.entry, fall_through.first, count, last_});
      flowing_ -= count;
      fall_through.count -= count;
      if (fall_through.count == 0) open_.pop_back();
    }
  }

  const Execution& execution_;
  std::vector<const Jump*> arrivals_;  // By target.
  size_t next_arrival_ = 0;
  std::vector<FallThrough> open_, closed_;
  uint64_t flowing_ = 0;  // The sum of the open fall-throughs.
  ElfAddress last_;
};

std::string Place(std::optional<ElfAddress> address) {
  return address ? fmt::format("{:x}", address->value) : "X:0";
}

// BOLT gives a call its edge to the next instruction only if it sees the return.
bool StartsWithReturn(const FallThrough& fall_through, const Execution& execution) {
  if (fall_through.entry && fall_through.entry->from)
    return IsA64Return(execution.OpcodeAt(*fall_through.entry->from));
  const FunctionSymbol* function = execution.symbols().AtOrBefore(fall_through.first);
  return (!function || function->address != fall_through.first) &&
         DecodeA64(execution.OpcodeAt({fall_through.first.value - kInstructionSize}), 0).is_call;
}

std::string BranchRecord(const Jump& jump, uint64_t count, uint64_t mispredicted = 0) {
  return fmt::format("B {} {} {} {}\n", Place(jump.from), Place(jump.to), count, mispredicted);
}

std::string FallThroughRecord(char letter, const FallThrough& fall_through) {
  return fmt::format("{} {} {} {}\n", letter, Place(fall_through.first), Place(fall_through.last),
                     fall_through.count);
}

std::string PairedRecords(const Execution& execution) {
  std::string text;
  for (const FallThrough& fall_through : Sweep(execution).Run()) {
    const bool is_return = StartsWithReturn(fall_through, execution);
    if (!fall_through.last) {
      text += BranchRecord(*fall_through.entry, fall_through.count);
    } else if (!fall_through.entry) {
      text += FallThroughRecord(is_return ? 'r' : 'F', fall_through);
    } else {
      text +=
          fmt::format("{} {} {} {} {}\n", is_return ? 'R' : 'T', Place(fall_through.entry->from),
                      Place(fall_through.first), Place(fall_through.last), fall_through.count);
    }
  }
  for (const Jump& jump : execution.jumps()) {
    if (jump.from && !jump.to) text += BranchRecord(jump, jump.count);
  }
  return text;
}

// Of each taken branch that was sampled. BOLT has no record for one that is not taken, and adds up
// a branch's ways, so those mispredictions go with the taken way.
using Mispredictions =
    std::map<std::pair<std::optional<ElfAddress>, std::optional<ElfAddress>>, double>;

Mispredictions SharesMispredicted(const Section& section, const Execution& execution) {
  const ElfFile& code = *execution.binary().code;
  Mispredictions shares, all;
  for (const auto& [branch, count] : section.sampled) {
    std::pair ends(code.AddressOf({branch.from}), code.AddressOf({branch.to}));
    if (!branch.is_taken && ends.first) ends.second = {execution.InstructionAt(*ends.first).target};
    if (branch.is_taken) all[ends] += static_cast<double>(count);
    if (branch.is_mispredicted) shares[ends] += static_cast<double>(count);
  }
  for (auto& [ends, share] : shares) share /= std::max(share, all[ends]);
  return shares;
}

// Only these have room for mispredictions.
std::string SeparateRecords(const Execution& execution, const Mispredictions& mispredictions) {
  std::string text;
  for (const FallThrough& fall_through : Sweep(execution).Run()) {
    // BOLT 19 takes a range in the PLT for a sign of the wrong binary.
    if (!fall_through.last || execution.stubs().IsInPlt(fall_through.first)) continue;
    const bool is_from_outside = StartsWithReturn(fall_through, execution) ||
                                 (fall_through.entry && !fall_through.entry->from);
    text += FallThroughRecord(is_from_outside ? 'f' : 'F', fall_through);
  }
  for (const Jump& jump : execution.jumps()) {
    const auto share = mispredictions.find({jump.from, jump.to});
    const double mispredicted = share == mispredictions.end() ? 0 : share->second;
    text += BranchRecord(jump, jump.count, static_cast<uint64_t>(mispredicted * jump.count));
  }
  return text;
}

// Of the bytes executed. BOLT cannot follow such a jump on AArch64, and leaves the function alone.
double ShareWithJumpTables(const Execution& execution) {
  const CallGraph graph(execution);
  std::vector<bool> has_table(graph.functions.size());
  for (const Jump& jump : execution.jumps()) {
    if (!jump.from || !jump.to) continue;
    const uint32_t opcode = execution.OpcodeAt(*jump.from);
    const Instruction branch = DecodeA64(opcode, 0);
    if (branch.kind != Instruction::Kind::kIndirect || branch.is_call || IsA64Return(opcode))
      continue;
    const auto index = graph.IndexAt(*jump.from);
    if (index && index == graph.IndexAt(*jump.to)) has_table[*index] = true;
  }
  double all = 0, with_table = 0;
  for (size_t i = 0; i < has_table.size(); ++i) {
    all += graph.functions[i].bytes_executed;
    if (has_table[i]) with_table += graph.functions[i].bytes_executed;
  }
  return all ? with_table / all : 0;
}

}  // namespace

void CheckForBolt(const Subject& subject) {
  const Execution& execution = *subject.execution;
  if (execution.binary().code->machine() != Machine::kAarch64)
    throw Error("is not AArch64 code. For x86, use `etmprof inject --output bolt`");
  const ElfFile& code = *execution.binary().code;
  if (code.IsRewrittenByBolt() && !HasBoltTable(code)) {
    throw Error(
        "was rewritten by BOLT, which cannot rewrite it again, and {} has no address translation "
        "table to give a profile of the original. Run llvm-bolt again with --enable-bat, and "
        "record that binary",
        code.path());
  }
}

ProfileFile WriteBolt(std::span<Subject> subjects, const ProfileOptions& options) {
  const Execution& execution = *subjects[0].execution;
  const Section& section = *subjects[0].section;
  ProfileFile file{options.bolt_version == 19 || !section.sampled.empty()
                       ? SeparateRecords(execution, SharesMispredicted(section, execution))
                       : PairedRecords(execution)};
  const ElfFile& code = *execution.binary().code;
  const Binary* before = subjects[0].before_bolt;
  // perf2bolt reads the traced file, and through its table writes a profile of the original.
  const ElfFile* input = before ? before->code.get() : code.IsRewrittenByBolt() ? nullptr : &code;
  const bool has_relocations = !input || input->FindSection(".rela.text").has_value();
  if (code.IsRewrittenByBolt()) {
    file.notes.push_back(
        fmt::format("BOLT has rewritten {} already, so llvm-bolt needs {}the file from before.",
                    code.path(), input ? "" : "as ORIGINAL "));
  }
  if (!code.has_symbols()) {
    file.notes.push_back(
        fmt::format("{} is stripped, and BOLT refuses that: give it the unstripped binary{}.",
                    code.path(), input == &code ? ", linked with -Wl,--emit-relocs" : ""));
  } else if (!has_relocations) {
    file.notes.push_back(fmt::format(
        "{} has no relocations, so BOLT cannot reorder functions. Link with -Wl,--emit-relocs, and "
        "do not strip it.",
        input->path()));
  }
  constexpr double kWorthRebuilding = 0.1;
  if (const double share = ShareWithJumpTables(execution); share > kWorthRebuilding) {
    file.notes.push_back(fmt::format(
        "{:.0f}% of what ran is in functions with jump tables, whose blocks BOLT does not reorder. "
        "-fno-jump-tables removes those of switch statements.",
        100 * share));
  }
  file.usage = {
      fmt::format("perf2bolt {} --pa -p {} -o app.fdata", ShellWord(code.path()), options.file),
      fmt::format("llvm-bolt {} -data app.fdata -o app.bolt -reorder-blocks=ext-tsp{} --enable-bat",
                  input ? ShellWord(input->path()) : "ORIGINAL",
                  !has_relocations ? ""
                  : section.HasSamples()
                      ? " -reorder-functions=cdsort"
                      : " -reorder-functions=cdsort -split-functions -split-all-cold")};
  return file;
}

}  // namespace etmprof
