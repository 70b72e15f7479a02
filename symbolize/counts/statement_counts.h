// How often each statement of GCC's optimised code ran.
//
// GCC wants a statement's count from before it optimised, and an instruction's count says little of
// that: it may have been hoisted, or be one of several copies in an unrolled loop. But GCC leaves a
// marker where each statement began, and copies it with its block (-gstatement-frontiers). Those
// are the line table's is_stmt rows. So a statement ran as often as control passed all its markers.
//
// The scheduler does hoist a marker now and then. It never hoists a branch, a call or a store, so
// where a line has those, they bound its count.
#pragma once

#include <vector>

#include "symbolize/code/execution.h"
#include "symbolize/dwarf/debug_info.h"

namespace etmprof {

struct StatementCount {
  uint32_t scope, line, discriminator;
  uint64_t count;
};

// For the lines that have markers. Scopes are apart, even where they are copies of one call.
std::vector<StatementCount> CountStatements(const DebugFunction& function,
                                            const Execution& execution);

}  // namespace etmprof
