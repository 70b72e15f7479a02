#pragma once

#include <map>
#include <vector>

#include "calls/traced_calls.h"

namespace etmprof {

// Replays some calls, each to a listener of its own. That hears of the call's chain, and then of
// the call and all within it.
void ReplayChosen(TracedCalls& calls, const std::multimap<CallId, CallListener*>& chosen);

}  // namespace etmprof
