#pragma once

#include <map>

#include "symbolize/code/execution.h"
#include "symbolize/dwarf/debug_info.h"

namespace etmprof {

// GCC lets an instruction keep its line when it hoists it above a condition, but it never hoists a
// call or a branch. So where a span lies on the only way to a call of its own line, it stands for
// no more than that line's busiest call or branch. This gives those counts, by the start of the
// span.
std::map<ElfAddress, uint64_t> CeilingsOfHoisted(const DebugFunction& function,
                                                 const Execution& execution);

}  // namespace etmprof
