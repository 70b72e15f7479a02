#pragma once

#include <opencsd/c_api/opencsd_c_api.h>

#include "etm/engines/paths/locator.h"
#include "etm/engines/paths/worker_counts.h"

namespace etmprof {

// Counts the ranges that OpenCSD reports, and the branches between them. As in the fast engine,
// the ranges of a path count only once all of it is seen to fit the code.
class RangeCounter {
 public:
  RangeCounter(const TraceUnit& unit, WorkerCounts& counts) : unit_(unit), counts_(counts) {}

  void AddRange(const Owner& owner, const ocsd_generic_trace_elem& range);
  // Execution went on at `address`, and a new path starts there.
  void Arrive(const Owner& owner, RuntimeAddress address);
  // What ran next is unknown.
  void Interrupt() { Commit(); }

  bool has_fault() const { return fault_.has_value(); }

  // On reaching an address without code: the binary whose open path led straight there, if any.
  const TracedBinary* LeftCode() const {
    return runs_.empty() || ends_indirect_ ? nullptr : runs_.back().binary;
  }

 private:
  struct RangeRun {
    const TracedBinary* binary;
    Range range;
    uint32_t instructions;
    bool branches;
    uint64_t target = Branch::kUnknown;
  };

  void Check(const Owner& owner, const ocsd_generic_trace_elem& range, RangeRun& run);
  void Continue(const Owner& owner, RuntimeAddress address);
  void Commit();

  const TraceUnit& unit_;
  WorkerCounts& counts_;
  std::vector<RangeRun> runs_;              // Of the open path.
  std::optional<RuntimeAddress> expected_;  // Where its last range must lead.
  uint64_t behind_ = 0;                     // The address after its last range.
  bool ends_indirect_ = false;
  std::optional<Loss> fault_;
};

}  // namespace etmprof
