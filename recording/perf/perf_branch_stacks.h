#pragma once

#include "branchlist/branch_stack.h"
#include "recording/perf/perf_file.h"
#include "recording/recording.h"

namespace etmprof {

// Counts samples that carry a branch stack: BRBE, LBR, or ETM after `perf inject --strip`.
class PerfBranchStacks {
 public:
  PerfBranchStacks(const PerfFile& file, Recording& recording)
      : file_(file), recording_(recording) {}

  static bool AreIn(const PerfFile& file);

  // Of a sample; the rest of the kernel's records have these fields at their end.
  SampleId IdOf(const PerfRecord& sample) const;

  // Once all that happened before the sample has been applied.
  void Count(const PerfRecord& sample, const SampleId& id, Time time);

  // Moves the counts to the recording.
  void Finish();

 private:
  Place EndAt(const Layout& layout, uint64_t address);

  const PerfFile& file_;
  Recording& recording_;
  std::map<const TracedBinary*, Section> sections_;
  std::vector<StackedBranch> stack_;
  std::optional<uint64_t> instruction_size_;  // A pipe says only before its first sample.
};

}  // namespace etmprof
