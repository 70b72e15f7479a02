// How often each source line of one compiled function ran. Coverage and annotations both show
// these.
//
// An instruction's count is not its line's. A compiler makes copies of a statement, which add up,
// and cuts one into pieces, which do not. So a statement ran as often as control came to its blocks
// from others. Two things then put code of a line where that line did not run:
//
// - Hoisting. An instruction that does no harm is moved above the condition that guards it. So
// where a
//   line has effects, such as a call, those tell whether it ran.
// - Merging. Like instructions of two lines become one, and -pick-merged-source-locations gives it
// the
//   earlier line. So control that comes to a line from a later one counts only if it has been
//   through that line before, as in a loop.

#pragma once

#include <vector>

#include "symbolize/code/execution.h"
#include "symbolize/dwarf/debug_info.h"

namespace etmprof {

struct LineCounts {
  // In one of the function's scopes. A line that calls an inlined function counts that call.
  struct Line {
    uint32_t scope, file, line;
    uint64_t count;
  };
  struct Branch {
    uint32_t file, line;
    uint64_t taken, not_taken;
  };

  std::vector<Line> lines;        // All that have code, in order.
  std::vector<Branch> branches;   // The conditional ones.
  std::vector<uint64_t> entries;  // By scope.
};

// Counts one binary's functions.
class LineTable {
 public:
  explicit LineTable(const Execution& execution);

  LineCounts Of(const DebugFunction& function) const;

 private:
  const Execution& execution_;
  const bool is_flow_sensitive_;
};

}  // namespace etmprof
