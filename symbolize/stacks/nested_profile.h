#pragma once

#include "symbolize/counts/symbolize.h"

namespace etmprof {

// As Symbolize(), but with the hot calls of the section's contexts nested in their callers, as if
// they were inlined. See pre_inliner.h.
Symbolized SymbolizeContexts(const Section& section, const Execution& execution,
                             const DebugFiles& files, const SymbolizeOptions& options);

}  // namespace etmprof
