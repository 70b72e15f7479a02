#pragma once

#include <opencsd/c_api/opencsd_c_api.h>

#include "etm/engines/locator.h"
#include "etm/engines/tally.h"

namespace etmprof {

// Counts the ranges that OpenCSD reports, and the branches between them. As in the fast engine,
// the ranges of a path count only once all of it is seen to fit the code.
class RangeCounter {
 public:
  RangeCounter(const TraceUnit& unit, Tally& tally) : unit_(unit), tally_(tally) {}

  void AddRange(const Owner& owner, const ocsd_generic_trace_elem& range);
  // Execution went on at `address`, and a new path starts there.
  void Arrive(const Owner& owner, RuntimeAddress address);
  // What ran next is unknown.
  void Interrupt() { Commit(); }

  bool has_fault() const { return fault_.has_value(); }

  // On reaching an address without code: the binary whose open path led straight there, if any.
  const TracedBinary* LeftCode() const {
    return steps_.empty() || ends_indirect_ ? nullptr : steps_.back().binary;
  }

 private:
  struct Step {
    const TracedBinary* binary;
    Range range;
    uint32_t instructions;
    bool branches;
    uint64_t target = Branch::kUnknown;
  };

  void Check(const Owner& owner, const ocsd_generic_trace_elem& range, Step& step);
  void Continue(const Owner& owner, RuntimeAddress address);
  void Commit();

  const TraceUnit& unit_;
  Tally& tally_;
  std::vector<Step> steps_;                 // Of the open path.
  std::optional<RuntimeAddress> expected_;  // Where its last range must lead.
  uint64_t behind_ = 0;                     // The address after its last range.
  bool ends_indirect_ = false;
  std::optional<Loss> fault_;
};

}  // namespace etmprof
