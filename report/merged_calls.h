// clang may merge like calls from the arms of an `if`, and give the result the line of one of them
// (-pick-merged-source-locations). That line would get the count of both arms.
//
// Nothing marks such a call, but control gives it away: it comes both from above the call's line
// and, with no loop to bring it back, from below.

#pragma once

#include <span>

#include "report/annotation.h"

namespace etmprof {

// Takes the line from each such call. `rows` are all of one function's instructions.
void ClearLinesOfMergedCalls(const Execution& execution, std::span<Annotation::Line> rows);

}  // namespace etmprof
