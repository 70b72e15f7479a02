#include "etm/engines/opencsd/range_counter.h"

namespace etmprof {

void RangeCounter::AddRange(const Owner& owner, const ocsd_generic_trace_elem& range) {
  // Where an exception follows an indirect branch whose target was not traced, OpenCSD makes up a
  // range that starts behind the branch.
  if (ends_indirect_ && unit_.has_v4_packets() && range.last_i_type == OCSD_INSTR_OTHER &&
      range.st_addr == behind_) {
    Commit();
    counts_.losses.Add(Loss::kNoAddress);
    return;
  }
  behind_ = range.en_addr;
  Continue(owner, {range.st_addr});
  // A range before an exception is the likeliest to be made up. Where the trace has no paths to
  // keep whole, it does not take the ranges before it along.
  if (ends_indirect_ || !owner.binary ||
      (range.last_i_type == OCSD_INSTR_OTHER && unit_.WhyNoPaths()))
    Commit();
  if (!owner.binary) return;

  const bool is_branch =
      range.last_i_type == OCSD_INSTR_BR || range.last_i_type == OCSD_INSTR_BR_INDIRECT;
  const bool taken = is_branch && range.last_instr_exec;
  RangeRun& run = runs_.emplace_back(
      RangeRun{.binary = owner.binary,
               .range = {owner.InSection({range.st_addr}),
                         owner.InSection({range.en_addr - range.last_instr_sz})},
               .instructions = range.num_instr_range,
               .branches = taken && range.last_i_subtype != OCSD_S_INSTR_V8_ERET});
  ends_indirect_ = taken && range.last_i_type == OCSD_INSTR_BR_INDIRECT;
  expected_.reset();
  if (unit_.has_v4_packets() && !unit_.m_profile) Check(owner, range, run);
}

// OpenCSD does not notice wrong code, and does not say where a direct branch leads.
void RangeCounter::Check(const Owner& owner, const ocsd_generic_trace_elem& range, RangeRun& run) {
  using enum InstructionSet;
  const InstructionSet set = range.isa == ocsd_isa_aarch64 ? kA64
                             : range.isa == ocsd_isa_arm   ? kA32
                                                           : kT32;
  const Block block = counts_.GraphOf(*owner.binary, {set, unit_.waits_make_atoms()})
                          ->BlockAt(run.range.first | (set == kT32));
  if (block.last < run.range.last && block.exit.kind != Instruction::Kind::kPlain) {
    const auto opcode =
        set == kA64 ? LoadUnaligned<uint32_t>(owner.binary->code()->From(block.last).data()) : 0;
    const bool is_too_new = ocsd_get_version() < OpenCsdVersionFor(opcode);
    if (!fault_) fault_ = is_too_new ? Loss::kOutdatedOpenCsd : Loss::kMismatch;
  }

  const bool is_branch =
      range.last_i_type == OCSD_INSTR_BR || range.last_i_type == OCSD_INSTR_BR_INDIRECT;
  if (is_branch && block.IsTakenEitherWay()) run.branches = true;
  if (!is_branch || !(range.last_instr_exec || run.branches)) {
    expected_ = {range.en_addr};
    if (is_branch && !block.exit.is_conditional && !fault_) fault_ = Loss::kMismatch;
  } else if (block.exit.kind == Instruction::Kind::kDirect) {
    const uint64_t target = block.exit.target & ~1ULL;
    expected_ = {range.st_addr + owner.binary->code()->Distance(run.range.first, target)};
    run.target = owner.binary->code()->From(target).empty() ? Branch::kOutside : target;
  }
}

void RangeCounter::Continue(const Owner& owner, RuntimeAddress address) {
  if (runs_.empty()) return;
  if (expected_ && *expected_ != address && !fault_) fault_ = Loss::kMismatch;
  RangeRun& last = runs_.back();
  if (!last.branches || expected_) return;
  if (owner.binary == last.binary) {
    last.target = owner.InSection(address);
  } else if (owner.loss != Loss::kAmbiguous) {
    last.target = Branch::kOutside;
    if (owner.binary) counts_.AddEntry(*owner.binary, owner.InSection(address));
  }
}

void RangeCounter::Arrive(const Owner& owner, RuntimeAddress address) {
  Continue(owner, address);
  Commit();
}

void RangeCounter::Commit() {
  if (runs_.empty()) return;
  Section& first = counts_.SectionOf(*runs_.front().binary);
  if (fault_) {
    first.losses.Add(*fault_);
    if (fault_ == Loss::kMismatch) first.mismatches.Add(runs_.front().range.first);
  } else {
    ++first.fitting_paths;
    for (const RangeRun& run : runs_) {
      Section& section = counts_.SectionOf(*run.binary);
      section.origin |= Origin::kTrace;
      section.ranges.Add(run.range);
      section.instructions += run.instructions;
      if (run.branches) section.branches.Add({run.range.last, run.target});
    }
  }
  runs_.clear();
  fault_.reset();
  ends_indirect_ = false;
}

}  // namespace etmprof
