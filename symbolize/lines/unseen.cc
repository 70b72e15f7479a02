#include "symbolize/lines/unseen.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "branchlist/graded_losses.h"

namespace etmprof {

namespace {

// A pause in the trace, as from strobing, is no loss that a decoder can count. But after one, code
// in the middle of a function has run more often than anything led to it.
bool HasUntracedArrivals(const Execution& execution) {
  if (execution.binary().code->machine() != Machine::kAarch64) return false;
  std::map<ElfAddress, uint64_t> jumps_to;
  for (const Execution::Jump& jump : execution.jumps()) {
    if (jump.to) AddTo(jumps_to[*jump.to], jump.count);
  }
  return std::ranges::any_of(execution.runs(), [&](const Execution::Run& run) {
    const ElfAddress before{run.first.value - 4};
    const FunctionSymbol* function = execution.symbols().AtOrBefore(run.first);
    constexpr uint32_t kSystemCall = 0xd4000001;  // It may return twice.
    if (!function || run.first == function->address || run.first >= function->end() ||
        execution.InstructionAt(before).is_call || execution.OpcodeAt(before) == kSystemCall)
      return false;
    const uint64_t passed = execution.CountAt(before);
    uint64_t arrivals = passed - std::min(passed, execution.TakenAt(before));
    AddTo(arrivals, jumps_to[run.first]);
    return run.count > arrivals;
  });
}

}  // namespace

std::string NoteOnUnseen(const BranchList& list, std::span<const CoveredBinary> binaries) {
  BranchList own;
  own.totals = list.totals;
  for (const Section& section : list.sections()) {
    const bool is_covered = std::ranges::count(binaries, &section, &CoveredBinary::section);
    own.Add({.label = section.label,
             .instructions = is_covered ? section.instructions : 0,
             .fitting_paths = section.AllPaths() - (is_covered ? section.losses.Paths() : 0),
             .losses = is_covered ? section.losses : Losses()});
  }
  std::vector<std::string> causes;
  for (const auto& [cause, count] : own.TotalLosses().Rows()) {
    if (cause.name == "no_file") continue;  // Such code has no lines.
    const double share = ShareOfLoss(cause, count, cause.unit == "ranges" ? list : own);
    causes.push_back(
        share > 0 ? fmt::format("{:.2g}% of the {} ({})", 100 * share, cause.unit, cause.name)
                  : fmt::format("an unknown share ({}: {})", cause.name, count));
  }
  const auto has_paused = [](const CoveredBinary& binary) {
    return HasUntracedArrivals(*binary.execution);
  };
  if (causes.empty() && std::ranges::any_of(binaries, has_paused)) {
    return "The counts do not add up, as when trace is strobed, starts late or is weighted. "
           "So 0 means \"not seen\", and that code may have run.";
  }
  if (causes.empty()) return "";
  return fmt::format(
      "Some trace was lost or trimmed: {}. So 0 means \"not seen\", and that code may have run.",
      fmt::join(causes, "; "));
}

}  // namespace etmprof
